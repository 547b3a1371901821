# All autovacuums together hold no more workers than the pool has, and queries get the rest.
# Versions: 15 18
use strict;
use warnings;

use Test::More;

use ParvacTest qw(sql set_conf last_run);
use VacuumControl qw(
  start_scenario_node create_paced_table hold_step release_step wait_until_held add_dead_rows
  make_due await_autovacuums autovacuum
);

my $node = start_scenario_node(
    'pool',
    'autovacuum_max_workers = 4',
    'max_parallel_workers = 6',
    'parvac.autovacuum_max_parallel_workers = 2'
);

# Each table wants two workers, so the four want eight. The default pool has 6 / 2.
my @tables  = qw(a b c d);
my @indexes = map { create_paced_table( $node, $_, 3 ) } @tables;
sql( $node, 'CREATE TABLE queried WITH (parallel_workers = 6) AS SELECT generate_series(1, 1000)' );

hold_step( $node, 'bulkdelete', @indexes );
my $mark = make_due( $node, \@tables );
wait_until_held( $node, 4 + 3 );

is( sql( $node, q{SELECT array_agg(workers ORDER BY workers DESC) FROM parvac.activity} ),
    '{2,1,0,0}', 'each autovacuum takes what is free, and none waits for a worker' );
is( sql( $node, q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'} ),
    3, 'the server sees as many workers as the pool has' );

like( sql( $node, <<'SQL' ), qr/Workers Launched: 3\b/, 'a query gets all the other workers' );
SET max_parallel_workers_per_gather = 6;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
EXPLAIN (ANALYZE) SELECT count(*) FROM queried;
SQL

create_paced_table( $node, 'manual', 3 );
sql( $node, 'VACUUM (PARALLEL 2) manual' );
is( last_run( $node, 'manual', 'workers_launched' ), 2, 'a manual VACUUM is outside the pool' );

release_step( $node, 'bulkdelete', @indexes );
await_autovacuums( $node, $mark, @tables );
is( sql( $node, <<'SQL' ), "2|\n1|\n0|pool full\n0|pool full", 'history says who went without' );
SELECT workers_launched, serial_reason FROM parvac.history WHERE is_autovacuum ORDER BY 1 DESC
SQL

# The whole pool is there for one table only if every earlier vacuum gave its workers back.
set_conf( $node, 'parvac.autovacuum_max_parallel_workers' => 8 );
my @wide = create_paced_table( $node, 'wide', 6 );
sql( $node, 'ALTER TABLE wide SET (autovacuum_parallel_workers = 5)' );
hold_step( $node, 'bulkdelete', @wide );
$mark = make_due( $node, 'wide' );
wait_until_held( $node, 1 + 3 );
is( sql( $node, 'SELECT workers FROM parvac.activity' ), 3, 'finished vacuums refill the pool' );

# The ALTER TABLE cancels the autovacuum that is in its way.
sql( $node, q{SET deadlock_timeout = '10ms'; ALTER TABLE wide SET (autovacuum_enabled = off)} );
release_step( $node, 'bulkdelete', @wide );
is( last_run( $node, 'wide', 'outcome, workers_launched' ),
    'canceled|3', 'an autovacuum is canceled while it holds the whole pool' );

set_conf( $node, 'parvac.autovacuum_pool_size' => 4 );
add_dead_rows( $node, 'wide' );
autovacuum( $node, 'wide' );
is( last_run( $node, 'wide', 'workers_launched' ),
    4, 'its workers are back, and a reload enlarges the pool' );

# On 15 a leader never reloads during a table.
set_conf( $node, 'parvac.autovacuum_pool_size' => 2 );
add_dead_rows( $node, 'a' );
sql( $node, 'ALTER TABLE a SET (autovacuum_parallel_workers = 2)' );
sql( $node, 'CREATE INDEX ON a USING brin (id);' x 3 );
hold_step( $node, 'bulkdelete', @indexes[ 0 .. 2 ] );
$mark = make_due( $node, 'a' );
wait_until_held( $node, 3 );
set_conf( $node, 'parvac.autovacuum_pool_size' => 0 );
release_step( $node, 'bulkdelete', @indexes[ 0 .. 2 ] );
await_autovacuums( $node, $mark, 'a' );
is( last_run( $node, 'a', 'workers_planned, workers_launched' ),
    '4|2', 'a pool that is closed during a vacuum has no workers for its cleanup' );

done_testing();
