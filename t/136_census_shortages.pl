# Short of worker slots or of shared memory, the queue does what it can, and parvac.status says so.
# Versions: 15 18
use strict;
use warnings;

use ParvacFaults  qw(arm disarm restart_with_failing_calls);
use ParvacTest    qw(finish_sql set_conf sql start_node start_sql wait_until);
use Queue         qw(autovacuum_goes_on dead_rows_table log_is_quiet row_is status_matches);
use VacuumControl qw(log_position poll_is);
use Test::More;

my $node =
  start_node( 'shortages', 'max_worker_processes = 8', 'dynamic_shared_memory_type = posix' );
restart_with_failing_calls($node);
my $census = q{FROM pg_stat_activity WHERE backend_type = 'parvac census'};

subtest 'three free slots' => sub {
    sql( $node, dead_rows_table( 'meanwhile', 99 ) );
    row_is( $node, 'meanwhile', 'reason', 'dead rows', 'the default slots are enough' );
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

    my $position = log_position($node);
    arm( $node, 'shared_memory.full' );
    sql( $node, dead_rows_table( 'urgent', 5000 ) );
    status_matches( $node, 'f', 'its 1\d\d least urgent tables are left out', 'status says what is missing' );
    row_is( $node, 'urgent', 'reason', 'dead rows', 'the most urgent are there' );
    sql( $node, 'VACUUM ANALYZE urgent' );
    row_is( $node, 'urgent', 'reason', q{}, 'vacuums go on' );
    sql( $node, 'CREATE DATABASE late TEMPLATE template0' );
    $node->safe_psql( 'late', dead_rows_table( 'newcomer', 5000 ) );
    row_is( $node, 'newcomer', 'datname', 'late', 'a census needs none' );
    disarm( $node, 'shared_memory.full' );
    poll_is( $node, $many, 600, 'the rest come back with the memory' );
    log_is_quiet( $node, $position );
};

subtest 'no room for statistics' => sub {
    sql( $node, <<'SQL' );
DO $$ BEGIN FOR i IN 1..2000 LOOP EXECUTE format('CREATE TABLE unread%s ()', i); COMMIT; END LOOP; END $$
SQL
    sql( $node, dead_rows_table( 'last', 5000 ) );
    row_is( $node, 'last', 'reason', 'dead rows', 'the census knows tables that were never read' );

    # The server may leave the entry that it could not complete in its hash table.
    arm( $node, 'shared_memory.full' );
    my ( undef, $error ) = finish_sql( start_sql( $node, <<'SQL' ) );
DO $$ BEGIN FOR i IN 1..2000 LOOP EXECUTE format('SELECT FROM unread%s', i); COMMIT; END LOOP; END $$
SQL
    like( $error, qr/No space left on device/, 'the server cannot give each its statistics' );
    disarm( $node, 'shared_memory.full' );
    sql( $node, dead_rows_table( 'later', 5000 ) );
    row_is( $node, 'later', 'reason', 'dead rows', 'the supervisor survives that' );
};

# The supervisor and the launcher of logical replication take one each.
subtest 'no free slot' => sub {
    $node->append_conf( 'postgresql.conf', 'max_worker_processes = 2' );
    $node->stop('immediate');
    my $position = log_position($node);
    $node->start;
    status_matches( $node, 'f', 'incomplete.*raise max_worker_processes', 'status says so' );
    is( sql( $node, 'SELECT component FROM parvac.status WHERE NOT active' ),
        'queue', 'and blames nothing else' );
    autovacuum_goes_on( $node, 'unlisted' );
    log_is_quiet( $node, $position );
};

done_testing();
