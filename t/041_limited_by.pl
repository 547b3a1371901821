# Each value of limited_by, from a vacuum that really had that limit.
# Versions: 15 18
use strict;
use warnings;

use Test::More;

use ParvacTest qw(
  sql wait_until set_conf major_version create_bloated_table last_run start_sql finish_sql
);
use VacuumControl qw(start_scenario_node create_paced_table pace hold_step add_dead_rows);

my $node = start_scenario_node('limited_by');

# Runs a VACUUM (VERBOSE), and checks the value both in the history and in the message.
sub is_limited_by {
    my ( $expected, $table, $vacuum ) = @_;
    my ( undef, $messages ) = finish_sql($vacuum);
    is( last_run( $node, $table, 'limited_by' ), $expected, "$table: limited by $expected" );
    like( $messages, qr/limited by: \Q$expected\E;/, "$table: the message says so" );
    return;
}

create_bloated_table( $node, 'throttled' );
is_limited_by(
    'budget',
    'throttled',
    start_sql(
        $node,
        'SET vacuum_cost_limit = 10',
        'SET vacuum_cost_delay = 10',
        'VACUUM (VERBOSE, PARALLEL 2) throttled'
    )
);

# The ceiling is the limit of an unthrottled vacuum, and of one whose own budget is higher.
set_conf( $node, 'parvac.max_cost_rate' => 1000 );
for my $delay ( 0, 1 ) {
    create_bloated_table( $node, "capped$delay" );
    is_limited_by( 'ceiling', "capped$delay",
        start_sql( $node, "SET vacuum_cost_delay = $delay", "VACUUM (VERBOSE) capped$delay" ) );
}

set_conf( $node, 'parvac.max_cost_rate' => 1_000_000 );
add_dead_rows( $node, 'throttled' );
is_limited_by(
    'budget',
    'throttled',
    start_sql(
        $node,
        'SET vacuum_cost_limit = 5',
        'SET vacuum_cost_delay = 10',
        'VACUUM (VERBOSE) throttled'
    )
);
set_conf( $node, 'parvac.max_cost_rate' => undef );

my ($slow) = create_paced_table( $node, 'lopsided', 3 );
pace( $node, 'bulkdelete', 4000, $slow );
is_limited_by( 'one index', 'lopsided',
    start_sql( $node, 'VACUUM (VERBOSE, PARALLEL 2) lopsided' ) );

pace( $node, 'bulkdelete', 1000, create_paced_table( $node, 'even', 4 ) );
is_limited_by( 'workers', 'even', start_sql( $node, 'VACUUM (VERBOSE, PARALLEL 1) even' ) );

# A vacuum that takes too long is the one that gets canceled.
my ($stuck) = create_paced_table( $node, 'canceled', 3 );
hold_step( $node, 'bulkdelete', $stuck );
my $canceled = start_sql( $node, 'VACUUM (PARALLEL 2) canceled' );
wait_until( $node, q{SELECT max(elapsed_ms) > 4000 FROM parvac.index_progress} );
sql( $node, 'SELECT pg_cancel_backend(pid) FROM parvac.activity' );
finish_sql($canceled);
is(
    last_run( $node, 'canceled', 'outcome, limited_by' ),
    'canceled|one index',
    'the time in an unfinished index counts'
);

# More dead rows than fit into the least memory that the server accepts.
my $least_memory = major_version($node) >= 17 ? '64kB' : '1MB';
sql( $node, <<'SQL' );
CREATE UNLOGGED TABLE crowded WITH (fillfactor = 50) AS SELECT generate_series(1, 200000) AS id;
CREATE INDEX ON crowded (id) WHERE id % 100 = 0;
DELETE FROM crowded;
SQL
is_limited_by( 'memory', 'crowded',
    start_sql( $node, "SET maintenance_work_mem = '$least_memory'", 'VACUUM (VERBOSE) crowded' ) );
cmp_ok( last_run( $node, 'crowded', 'index_passes' ), '>', 1, 'crowded: it took several passes' );

# A cursor pins a heap page that the vacuum must freeze.
create_bloated_table( $node, 'pinned', rows => 100 );
my $reader = start_sql( $node, 'BEGIN', 'DECLARE c CURSOR FOR TABLE pinned',
    'FETCH c', 'SELECT pg_sleep(100000)' );
wait_until( $node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'} );
my $vacuum = start_sql( $node, 'VACUUM (VERBOSE, FREEZE, PARALLEL 0) pinned' );
wait_until( $node, <<'SQL' );
SELECT now() - started_at > '500 ms' FROM parvac.activity JOIN pg_stat_activity USING (pid)
WHERE wait_event = 'BufferPin'
SQL
sql( $node,
    q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'} );
finish_sql($reader);
is_limited_by( 'heap', 'pinned', $vacuum );

# A busy machine can hold up any one vacuum, but hardly twenty.
create_bloated_table( $node, 'tiny', rows => 10 );
sql( $node, 'VACUUM tiny;' x 20 );
is( sql( $node, <<'SQL' ), 'none', 'nothing limits a vacuum that is over at once' );
SELECT DISTINCT limited_by FROM parvac.history WHERE relid = 'tiny'::regclass AND elapsed_ms < 100
SQL

done_testing();
