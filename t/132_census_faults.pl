# Whatever happens to the census, it is in nobody's way, the log stays quiet, and parvac.status
# tells the truth. The server has its default number of worker slots.
use strict;
use warnings;

use ParvacFaults qw(arm disarm restart_with_failing_calls);
use ParvacTest   qw(finish_sql set_conf sql start_node start_sql wait_until);
use PostgreSQL::Test::Utils qw(slurp_file);
use Queue         qw(dead_rows_table parvac_complaints row_is status_matches use_xids);
use VacuumControl qw(log_position log_since poll_is wait_for);
use Test::More;

my $node = start_node( 'census', 'max_worker_processes = 8', 'dynamic_shared_memory_type = posix' );
my $census = q{FROM pg_stat_activity WHERE backend_type = 'parvac census'};

# Returns the function that ends it.
sub lock_catalog_of {
    my ($database) = @_;
    my $job = start_sql( $node, "\\c $database", 'BEGIN', 'LOCK pg_inherits', 'SELECT pg_sleep(3600)' );
    my $session = q{FROM pg_stat_activity WHERE wait_event = 'PgSleep'};
    wait_until( $node, "SELECT count(*) = 1 $session" );
    sql( $node, 'SELECT pg_current_xact_id()' );
    return sub { sql( $node, "SELECT pg_cancel_backend(pid) $session" ); finish_sql($job) };
}

# Stops a census in mid-transaction, and returns its pid.
sub stop_census_of {
    my ($database) = @_;
    my $unlock     = lock_catalog_of($database);
    my $waiting    = "SELECT pid $census AND wait_event_type = 'Lock'";
    my $pid        = wait_for(
        'a census',
        sub {
            my $found = sql( $node, $waiting ) or return;
            kill 'STOP', $found;
            return $found if sql( $node, $waiting ) eq $found;
            kill 'CONT', $found;
            return;
        }
    );
    $unlock->();
    return $pid;
}

sub continue_when_terminated {
    my ($pid) = @_;
    my $sigterm = 1 << 14;
    wait_for( 'SIGTERM', sub { hex( ( slurp_file("/proc/$pid/status") =~ /ShdPnd:\s*\w{8}(\w+)/ )[0] ) & $sigterm } );
    kill 'CONT', $pid;
    return;
}

status_matches( $node, 't', 'covers 3 of 3 databases', 'the default slots are enough' );
is( sql( $node, <<'SQL' ), 'f', 'template0 gets no statistics, which would bring autovacuum' );
SELECT pg_stat_have_stats('database', oid::int, 0) FROM pg_database WHERE datname = 'template0'
SQL

sql( $node, 'CREATE ROLE owner; CREATE DATABASE victim OWNER owner' );
$node->safe_psql( 'victim', <<"SQL" );
CREATE TABLE whole (id int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF whole DEFAULT;
CREATE TABLE swept AS SELECT generate_series(1, 10);
@{[ dead_rows_table( 'known', 99 ) ]}
SQL
row_is( $node, 'known', 'datname', 'victim', 'another database is known' );
my $position = log_position($node);

subtest 'a locked catalog' => sub {
    my $unlock = lock_catalog_of('victim');
    my $traces = q{SELECT xact_commit, xact_rollback, sessions FROM pg_stat_database}
      . q{ WHERE datname = 'victim'};
    status_matches( $node, 'f', 'OID \d+ keeps finding a catalog', 'status says so, without a name' );
    my $before = sql( $node, $traces );
    wait_until( $node, "SELECT count(*) = $_ $census AND datname = 'victim'" ) for 1, 0;
    is( sql( $node, $traces ), $before, 'a census leaves no trace in the statistics' );
    sql( $node, dead_rows_table( 'meanwhile', 99 ) );
    row_is( $node, 'meanwhile', 'datname', 'postgres', 'other databases are followed' );
    row_is( $node, 'known',     'datname', 'victim',   'and what was known stays' );
    $unlock->();
    status_matches( $node, 't', 'covers 4 of 4', 'until it is unlocked' );
};

subtest 'a census in mid-transaction' => sub {
    my $pid = stop_census_of('victim');
    is( sql( $node, "SELECT datname, query, backend_xid, backend_xmin IS NOT NULL $census" ),
        'victim|parvac: listing the tables||t', 'has a name and a snapshot, but no XID' );
    my ( undef, $report ) =
      finish_sql( start_sql( $node, '\c victim', 'DELETE FROM swept', 'VACUUM VERBOSE swept' ) );
    like( $report, qr/tuples: 10 removed/, 'keeps no dead row from a vacuum' );

    my $copy = start_sql( $node, 'CREATE DATABASE clone TEMPLATE victim' );
    continue_when_terminated($pid);
    is( ( finish_sql($copy) )[1], q{}, 'gives way to CREATE DATABASE' );

    $pid = stop_census_of('victim');
    my $drop = start_sql( $node, 'SET ROLE owner', 'DROP DATABASE victim WITH (FORCE)' );
    continue_when_terminated($pid);
    is( ( finish_sql($drop) )[1], q{}, 'and to an owner who is no superuser' );
    status_matches( $node, 't', 'covers 4 of 4', 'the next ones go on' );

    is_deeply( [ grep { !/canceling statement due to user request/ } @{ parvac_complaints( log_since( $node, $position ) ) } ],
        [], 'none of this is logged' );
};

subtest 'odd databases' => sub {
    $node->safe_psql( 'clone', dead_rows_table( 'shut_in', 99 ) );
    sql( $node, 'ALTER DATABASE clone ALLOW_CONNECTIONS false' );
    restart_with_failing_calls($node);
    row_is( $node, 'shut_in', 'datname', 'clone', 'one that allows no connections is covered' );

    $position = log_position($node);
    sql( $node, q{UPDATE pg_database SET datallowconn = true, datcollate = 'none' WHERE datname = 'clone'} );
    status_matches( $node, 'f', 'fails: see the server log', 'one that cannot be entered is not' );
    like( "@{ parvac_complaints( log_since( $node, $position ) ) }", qr/\A[^\n]*FATAL:  database locale is incompatible with operating system\z/, 'and is logged' );

    sql( $node, q{UPDATE pg_database SET datconnlimit = -2 WHERE datname = 'clone'} );
    status_matches( $node, 't', 'covers 3 of 3', 'an invalid one is left alone' );
    row_is( $node, 'shut_in', 'datname', q{}, 'and has no rows' );
    is( scalar @{ parvac_complaints( log_since( $node, $position ) ) }, 1, 'all in one message' );
    sql( $node, 'DROP DATABASE clone' );
};

subtest 'three free slots' => sub {
    my @sleep = (
        q{SELECT set_config(name, 'on', false) FROM pg_settings}
          . q{ WHERE name IN ('force_parallel_mode', 'debug_parallel_query')},
        'SELECT pg_sleep(3600)'
    );
    my @queries = map { start_sql( $node, @sleep ) } 1 .. 3;
    my $workers = q{FROM pg_stat_activity WHERE leader_pid > 0 AND wait_event = 'PgSleep'};
    wait_until( $node, "SELECT count(*) = 3 AND NOT EXISTS (SELECT $census) $workers" );
    sql( $node, dead_rows_table( 'unseen', 99 ) . 'DELETE FROM meanwhile; TRUNCATE meanwhile' );
    status_matches( $node, 'f', 'last 3 free worker slots.*max_worker_processes', 'status says so' );
    row_is( $node, 'unseen',    'reason', q{},       'the census takes none of them' );
    row_is( $node, 'meanwhile', 'reason', 'analyze', 'known tables are still followed' );

    sql( $node, "SELECT pg_cancel_backend(min(leader_pid)) $workers" );
    row_is( $node, 'unseen', 'reason', 'dead rows', 'it takes a fourth' );
    status_matches( $node, 't', 'covers', 'and all is well again' );
    sql( $node, "SELECT pg_cancel_backend(leader_pid) $workers" );
    finish_sql($_) for @queries;
};

subtest 'no shared memory' => sub {
    sql( $node, <<'SQL' );
DO $$ BEGIN FOR i IN 1..600 LOOP
    EXECUTE format('CREATE TABLE many%s WITH (autovacuum_analyze_threshold = 0) AS SELECT', i);
END LOOP; END $$
SQL
    my $many = q{SELECT count(*) FROM parvac.queue WHERE relation ~ 'many'};
    poll_is( $node, $many, 600, 'a long queue is whole' );

    $position = log_position($node);
    arm( $node, 'shared_memory.full' );
    sql( $node, dead_rows_table( 'urgent', 5000 ) );
    status_matches( $node, 'f', 'its 1\d\d least urgent tables are left out', 'status says what is missing' );
    row_is( $node, 'urgent', 'reason', 'dead rows', 'the most urgent are there' );
    sql( $node, 'VACUUM ANALYZE urgent' );
    row_is( $node, 'urgent', 'reason', q{}, 'vacuums go on' );
    disarm( $node, 'shared_memory.full' );
    poll_is( $node, $many, 600, 'the rest come back with the memory' );
    is_deeply( parvac_complaints( log_since( $node, $position ) ), [], 'nothing is logged' );
};

subtest 'switched off' => sub {
    set_conf( $node, track_counts => 'off' );
    status_matches( $node, 'f', 'track_counts is off', 'status names track_counts' );
    sql( $node, 'CREATE TABLE uncounted () WITH (autovacuum_freeze_max_age = 100000)' );
    use_xids( $node, 100_001 );
    row_is( $node, 'uncounted', 'reason', 'wraparound', 'a new table is still found, and ages' );
    sql( $node, 'VACUUM (FREEZE) uncounted' );
    row_is( $node, 'uncounted', 'reason', q{}, 'and its vacuum is noticed' );

    set_conf( $node, track_counts => undef, 'parvac.enabled' => 'off' );
    status_matches( $node, 'f', 'parvac.enabled is off', 'status names parvac.enabled' );
    is( sql( $node, 'SELECT count(*) FROM parvac.queue' ), 0, 'which empties the queue' );
    set_conf( $node, 'parvac.enabled' => undef );
    row_is( $node, 'unseen', 'reason', 'dead rows', 'until it is on again' );
};

done_testing();
