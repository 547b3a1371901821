# The scheduler starts nothing where it is told not to, and autovacuum does not depend on it.
# Versions: any
use strict;
use warnings;

use ParvacTest    qw(set_conf sql);
use Queue         qw(dead_rows_table log_is_quiet row_is use_xids);
use Scheduler     qw($OLD_AT_100K await_ticks run_is runs_of start_crawling start_scheduler_node);
use VacuumControl qw(log_position log_since poll_is supervisor_pid wait_for);
use PostgreSQL::Test::Cluster;
use Test::More;

my $node   = start_scheduler_node( 'off', 'wal_level = replica', 'max_wal_senders = 2' );
my $DUE    = 'autovacuum_vacuum_threshold = 0, parvac.naptime = 1';
my $STATUS = q{SELECT active, detail FROM parvac.status WHERE component = 'scheduler'};

sub autovacuums_of {
    my ($table) = @_;
    return sql( $node, "SELECT pg_stat_get_autovacuum_count('$table'::regclass)" );
}

# A table with a naptime of a second would have been started by then.
sub let_three_ticks_pass {
    return sql( $node, 'SELECT pg_sleep(3)' );
}

like( log_since( $node, 0 ), qr/LOG:  parvac \S+ started with 2 scheduler workers/, 'the start-up line' );
poll_is( $node, $STATUS, 't|', 'the status' );

subtest 'table options' => sub {
    sql( $node, <<"SQL" );
@{[ dead_rows_table( 'disabled', 99, "$DUE, $OLD_AT_100K, autovacuum_enabled = off" ) ]}
@{[ dead_rows_table( 'unscheduled', 99, "$DUE, $OLD_AT_100K, parvac.scheduled = off" ) ]}
@{[ dead_rows_table( 'patient', 99, 'autovacuum_vacuum_threshold = 0' ) ]}
CREATE TABLE parent (id int) PARTITION BY LIST (id) WITH (parvac.scheduled = off, parvac.naptime = 1);
CREATE TABLE heir PARTITION OF parent FOR VALUES IN (1) WITH (autovacuum_vacuum_threshold = 0);
CREATE TABLE rebel PARTITION OF parent FOR VALUES IN (2) WITH (autovacuum_vacuum_threshold = 0, parvac.scheduled = on);
INSERT INTO parent VALUES (1), (2); DELETE FROM parent
SQL
    use_xids( $node, 100_001 );
    row_is( $node, $_, 'reason', 'wraparound', "$_ is in the queue" ) for qw(disabled unscheduled);
    run_is( $node, 'rebel', 'started_by', 'scheduler', "a partition has its parent's naptime" );
    await_ticks( $node, 2 );
    is( runs_of( $node, $_ ), 0, "$_ is not started" ) for qw(disabled unscheduled patient heir);

    sql( $node, 'ALTER TABLE parent RESET (parvac.scheduled)' );
    run_is( $node, 'heir', 'started_by', 'scheduler', 'a change of the option is seen' );
    sql( $node, 'DROP TABLE disabled, unscheduled, patient' );
};

my $number = 0;
for my $case (
    [ autovacuum                 => 'off', qr/\At[|]starts nothing/ ],
    [ 'parvac.enabled'           => 'off', qr/\Af[|]parvac.enabled is off/ ],
    [ 'parvac.scheduler_workers' => 0,     qr/\A\z/ ]
  )
{
    my ( $setting, $value, $status ) = @{$case};
    my $table = 'waiting' . ++$number;
    set_conf( $node, $setting => $value );
    sql( $node, dead_rows_table( $table, 99, $DUE ) );
    let_three_ticks_pass();
    is( autovacuums_of($table), 0, "nothing starts with $setting = $value" );
    like( sql( $node, $STATUS ), $status, 'as the status says' );
    set_conf( $node, $setting => undef );
    run_is( $node, $table, 'started_by', 'scheduler', 'and without that it does' );
}

subtest "a database's own setting" => sub {
    set_conf( $node, autovacuum => 'off' );
    sql( $node, 'CREATE DATABASE stock; ALTER DATABASE stock SET parvac.enabled = off' );
    $node->safe_psql( 'stock', dead_rows_table( 'declined', 99, $DUE ) );
    set_conf( $node, autovacuum => undef );
    row_is( $node, 'declined', 'state', 'waiting', 'the table is due' );
    await_ticks( $node, 3 );
    row_is( $node, 'declined', 'state', 'waiting', 'and stays so' );
    sql( $node, 'DROP DATABASE stock' );
};

subtest 'a standby, and pg_upgrade' => sub {
    $node->backup('copy');
    my $standby = PostgreSQL::Test::Cluster->new('standby');
    $standby->init_from_backup( $node, 'copy', has_streaming => 1 );
    $standby->start;
    sql( $node, "CREATE TABLE old () WITH ($OLD_AT_100K); ALTER SYSTEM SET autovacuum = off; SELECT pg_reload_conf()" );
    use_xids( $node, 100_001 );
    $node->wait_for_catchup( $standby, 'replay', $node->lsn('flush') );
    supervisor_pid($standby);
    is( sql( $standby, $STATUS ), q{}, 'a standby has no scheduler' );

    $node->stop;
    $node->adjust_conf( 'postgresql.auto.conf', 'autovacuum', undef );
    my @pg_ctl = ( 'pg_ctl', '-D', $node->data_dir, '-l', $node->logfile );
    PostgreSQL::Test::Utils::system_or_bail( @pg_ctl, '-o', '-b', 'start' );
    let_three_ticks_pass();
    is( autovacuums_of('old'), 0, 'nor has a server that is being upgraded' );
    PostgreSQL::Test::Utils::system_or_bail( @pg_ctl, 'stop' );
    $node->start;

    $standby->promote;
    run_is( $_, 'old', 'started_by, reason', 'scheduler|wraparound', $_->name . ': afterwards it starts' )
      for $standby, $node;
    $standby->stop;
};

subtest 'a killed supervisor' => sub {
    my $pid = start_crawling( $node, 'crawling' );
    kill 'TERM', supervisor_pid($node);
    poll_is( $node, $STATUS, q{}, 'is gone' );
    await_ticks( $node, 1 );
    is( sql( $node, q{SELECT pid FROM parvac.activity WHERE relation = 'public.crawling'} ),
        $pid, 'the next one finds the vacuum still running' );
    sql( $node, 'DROP TABLE crawling' );
};

subtest 'killed over and over' => sub {
    my @tables = map { "victim$_" } 1 .. 20;
    sql( $node, join q{}, map { dead_rows_table( $_, 999, "$DUE, autovacuum_vacuum_cost_delay = 5, autovacuum_vacuum_cost_limit = 1" ) } @tables );
    my $kills = 0;
    wait_for(
        'all tables to be vacuumed',
        sub {
            $kills += kill 'TERM', split /\n/, sql( $node, q{SELECT pid FROM parvac.activity WHERE started_by = 'scheduler'} );
            set_conf( $node, autovacuum_naptime => '1s' ) if $kills >= 5 && sql( $node, 'SHOW autovacuum_naptime' ) ne '1s';
            return $kills >= 5 && sql( $node, q{SELECT bool_and(autovacuum_count > 0) FROM pg_stat_user_tables WHERE relname ~ '^victim'} ) eq 't';
        }
    );
    is( sql( $node, q{SELECT sum(n_dead_tup) FROM pg_stat_user_tables WHERE relname ~ '^victim'} ), 0, 'every table is still vacuumed' );
};

subtest 'no worker slot' => sub {
    $node->append_conf( 'postgresql.conf', 'max_worker_processes = 3' );
    $node->restart;
    my $position = log_position($node);
    sql( $node, dead_rows_table( 'slotless', 99, $DUE ) );
    run_is( $node, 'slotless', 'started_by, rows_removed', 'autovacuum|99', 'autovacuum goes on' );
    log_is_quiet( $node, $position );
};

done_testing();
