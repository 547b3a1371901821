# On a standby and during a binary upgrade, the supervisor runs but takes no census.
# Versions: 16 18
use strict;
use warnings;

use ParvacTest                qw(sql start_node wait_until);
use PostgreSQL::Test::Cluster ();
use PostgreSQL::Test::Utils   ();
use Queue                     qw(dead_rows_table parvac_complaints row_is use_xids);
use VacuumControl             qw(log_position log_since poll_is supervisor_pid);
use Test::More;

my $node     = start_node( 'primary', 'wal_level = replica', 'max_wal_senders = 4' );
my $activity = q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'parvac supervisor'};

subtest 'standby' => sub {
    sql( $node, 'CREATE TABLE old () WITH (autovacuum_freeze_max_age = 100000)' );
    use_xids( $node, 100_001 );
    row_is( $node, 'old', 'reason', 'wraparound', 'a table is due on the primary' );
    $node->backup('backup');
    my $standby = PostgreSQL::Test::Cluster->new('standby');
    $standby->init_from_backup( $node, 'backup', has_streaming => 1 );
    $standby->start;
    poll_is( $standby, $activity, supervisor_pid($standby), 'it has a supervisor' );
    is( sql( $standby, 'SELECT bool_and(active) FROM parvac.status' ), 't', 'no alert fires' );

    sql( $node, 'CREATE DATABASE passing; DROP DATABASE passing' );
    $node->wait_for_catchup($standby);
    is( sql( $standby, 'SELECT count(*) FROM parvac.queue' ), 0, 'the queue is empty' );
    $standby->promote;
    row_is( $standby, 'old', 'reason', 'wraparound', 'promotion starts it' );
    sql( $standby, dead_rows_table( 'promoted', 99 ) );
    row_is( $standby, 'promoted', 'reason', 'dead rows', 'with the statistics too' );
    is_deeply( parvac_complaints( log_since( $standby, 0 ) =~ s/.*terminating walreceiver.*//r ), [], 'quietly' );
    ok( $standby->stop('smart'), 'a smart shutdown ends' );
};

subtest 'binary upgrade' => sub {
    $node->stop;
    my $position = log_position($node);
    my @pg_ctl   = ( 'pg_ctl', '-D', $node->data_dir, '-l', $node->logfile );
    PostgreSQL::Test::Utils::system_or_bail( @pg_ctl, '-o', '-b -c log_min_messages=debug1', 'start' );
    my $asleep = eval { wait_until( $node, "SELECT EXISTS ($activity AND wait_event = 'Extension')" ); 1 };
    PostgreSQL::Test::Utils::system_or_bail( @pg_ctl, 'stop' );
    ok( $asleep, 'the supervisor runs' );
    unlike( log_since( $node, $position ), qr/parvac census/, 'but no census' );
};

done_testing();
