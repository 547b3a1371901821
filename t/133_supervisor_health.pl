# The supervisor is visible, is in nobody's way even when stopped, and misses no reload.
# Versions: 16 18
use strict;
use warnings;

use ParvacTest qw(finish_sql set_conf sql start_node start_sql);
use PostgreSQL::Test::Utils qw(slurp_file);
use Queue         qw(dead_rows_table row_is);
use VacuumControl qw(create_wide_table log_since poll_is stop_supervisor supervisor_pid wait_for);
use Test::More;

my $node = start_node( 'health', 'vacuum_cost_delay = 100', 'vacuum_cost_limit = 1' );
my $activity = q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'parvac supervisor'};
my $status   = q{FROM parvac.status WHERE component = 'supervisor'};
my $rate     = 'SELECT round(cost_rate) FROM parvac.activity';

sql( $node, dead_rows_table( 'due', 99 ) );
create_wide_table( $node, 'wide', 3000 );
row_is( $node, 'due', 'reason', 'dead rows', 'the queue works' );
my $pid = supervisor_pid($node);
is( sql( $node, $activity ), $pid, 'the supervisor is in pg_stat_activity' );

subtest 'stopped' => sub {
    stop_supervisor($node);

    # These wait for a barrier, and overflow the queue of invalidations.
    sql( $node, 'CREATE DATABASE passing; DROP DATABASE passing' );
    sql( $node, 'DO $$ BEGIN FOR i IN 1..300 LOOP CREATE TABLE t (a int); DROP TABLE t; END LOOP; END $$' );
    is( sql( $node, "SELECT count(*) FROM pg_locks WHERE pid = $pid" ), 0, 'it holds no lock' );

    my %reloads = ( vacuum_cost_limit => [ 5, 50 ], 'parvac.max_cost_rate' => [ 3, 3 ] );
    for my $setting ( sort keys %reloads ) {
        my ( $value, $expected ) = @{ $reloads{$setting} };
        set_conf( $node, $setting => $value );
        my $vacuum = start_sql( $node, 'VACUUM wide' );
        poll_is( $node, $rate, $expected, "a new vacuum follows a reload of $setting" );
        sql( $node, 'SELECT pg_cancel_backend(pid) FROM parvac.activity' );
        finish_sql($vacuum);
        set_conf( $node, $setting => undef );
    }
    set_conf( $node, 'parvac.enabled' => 'off' );
    sql( $node, 'CREATE TABLE unwatched (); VACUUM unwatched' );
    is( sql( $node, q{SELECT count(*) FROM parvac.history WHERE relation ~ 'unwatched'} ),
        0, 'and of parvac.enabled' );
    set_conf( $node, 'parvac.enabled' => undef );

    poll_is( $node, "SELECT active, detail ~ 'stopped or stuck' $status", 'f|t', 'status says so' );
    kill 'CONT', $pid;
    poll_is( $node, "SELECT active $status", 't', 'until it goes on' );
};

subtest 'restarted' => sub {
    my $vacuum = start_sql( $node, 'VACUUM wide' );
    poll_is( $node, $rate, 10, 'a vacuum runs' );

    # A worker waits for this long after its fork, and then discards the signals that have come.
    set_conf( $node, post_auth_delay => 1 );
    my ($postmaster) = slurp_file( $node->data_dir . '/postmaster.pid' ) =~ /(\d+)/;
    my $children     = sub { split q{ }, slurp_file("/proc/$postmaster/task/$postmaster/children") };
    my $is_supervisor = sub { ( eval { slurp_file("/proc/$_[0]/cmdline") } // q{} ) =~ /parvac supervisor/ };
    $node->append_conf( 'postgresql.auto.conf', "post_auth_delay = 0\nvacuum_cost_limit = 2" );
    kill 'TERM', $pid;
    wait_for( 'a new supervisor', sub { grep { $_ != $pid && $is_supervisor->($_) } $children->() } );
    kill 'HUP', $postmaster;
    poll_is( $node, $rate, 20, 'a reload during its start reaches the vacuum' );
    row_is( $node, 'due', 'reason', 'dead rows', 'the queue is rebuilt' );

    $node->append_conf( 'postgresql.auto.conf', 'vacuum_cost_limit = 3' );
    $pid = supervisor_pid($node);
    sql( $node, "SELECT pg_terminate_backend($pid)" );
    poll_is( $node, 'SELECT count(*) FROM parvac.queue', 0, 'without it the queue is empty' );
    row_is( $node, 'due', 'reason', 'dead rows', 'until the next one is at work' );
    row_is( $node, 'due', 'failsafe_in IS NULL', 't', 'which has seen no XID used' );
    is( sql( $node, $rate ), 20, 'which applies no setting that was not reloaded' );

    sql( $node, 'SELECT pg_cancel_backend(pid) FROM parvac.activity' );
    finish_sql($vacuum);
};

my $version = sql( $node, q{SELECT default_version FROM pg_available_extensions WHERE name = 'parvac'} );
is_deeply( [ log_since( $node, 0 ) =~ /LOG:  parvac (\S+) started/g ],
    [$version], 'one line at start-up gives the version' );

done_testing();
