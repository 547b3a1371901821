# How a vacuum ended, and the totals over all of them.
# Versions: any
use strict;
use warnings;

use Test::More;

use ParvacTest qw(sql wait_until create_bloated_table last_run start_sql finish_sql);
use VacuumControl qw(start_scenario_node create_paced_table hold_step wait_until_held autovacuum);

my $node   = start_scenario_node( 'outcome', 'autovacuum_vacuum_cost_delay = 10ms' );
my $totals = 'SELECT * FROM parvac.totals ORDER BY is_autovacuum';

is( sql( $node, $totals ), "f|0|0|0|0|0|0|0\nt|0|0|0|0|0|0|0", 'the totals start at zero' );

create_bloated_table( $node, 'completed' );
sql( $node, 'VACUUM (PARALLEL 2) completed' );
is( last_run( $node, 'completed', 'outcome, is_autovacuum, index_passes, workers_launched' ),
    'completed|f|1|2', 'a vacuum completes' );
is(
    sql(
        $node,
        'SELECT count(*), min(tuples_removed), max(tuples_removed) FROM parvac.index_history'
    ),
    '4|3333|3333',
    'each of its indexes lost the dead rows'
);

# Signals a parallel vacuum in the middle of its indexes, and returns what its client is told.
sub interrupt {
    my ( $table, $function ) = @_;
    my @indexes = create_paced_table( $node, $table, 2 );
    hold_step( $node, 'bulkdelete', @indexes );
    my $vacuum = start_sql( $node, "VACUUM (PARALLEL 1) $table" );
    wait_until_held( $node, 2 );
    sql( $node, "SELECT $function(pid) FROM parvac.activity" );
    my ( undef, $messages ) = finish_sql($vacuum);
    wait_until( $node, 'SELECT count(*) = 0 FROM parvac.activity' );
    return $messages;
}

like(
    interrupt( 'canceled', 'pg_cancel_backend' ),
    qr/canceling statement/,
    'a vacuum is canceled'
);
is( last_run( $node, 'canceled', 'outcome, workers_launched' ),
    'canceled|1', 'the cancel is recorded' );

like( interrupt( 'terminated', 'pg_terminate_backend' ), qr/terminating/,
    'a vacuum is terminated' );
is( last_run( $node, 'terminated', 'outcome, workers_launched' ),
    'canceled|1', 'the termination is recorded' );

# BRIN leaves new rows for the vacuum to summarize, and by then its function fails.
sql( $node, <<'SQL' );
CREATE TABLE failed (id int) WITH (fillfactor = 10);
CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE INDEX ON failed USING brin (f(id)) WITH (pages_per_range = 1);
INSERT INTO failed SELECT generate_series(1, 100);
CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN $1 / 0; END';
SQL
like( ( $node->psql( 'postgres', 'VACUUM failed' ) )[2], qr/division by zero/, 'a vacuum fails' );
is( last_run( $node, 'failed', 'outcome' ), 'failed', 'the failure is recorded' );

create_bloated_table( $node, 'automatic' );
sql( $node, 'ALTER TABLE automatic SET (autovacuum_parallel_workers = 2); CHECKPOINT' );
autovacuum( $node, 'automatic' );

is( sql( $node, 'SELECT vacuums, failures FROM parvac.totals ORDER BY is_autovacuum' ),
    "4|1\n1|0", 'the totals count every vacuum, and a cancel is no failure' );
is(
    sql(
        $node,
'SELECT workers_launched, cost_spent > 0, delay_ms > 0 FROM parvac.totals WHERE is_autovacuum'
    ),
    '2|t|t',
    'the autovacuum had workers, a cost and time asleep'
);
is(
    sql( $node, <<'SQL' ),
SELECT is_autovacuum, workers_planned, workers_launched, cost_spent, round(delay_ms)
FROM parvac.totals ORDER BY 1
SQL
    sql( $node, <<'SQL' ), 'the totals are the sums over the history' );
SELECT is_autovacuum, sum(workers_planned), sum(workers_launched), sum(cost_spent),
       round(sum(delay_ms))
FROM parvac.history GROUP BY 1 ORDER BY 1
SQL

my $before = sql( $node, $totals );
sql( $node, 'SELECT parvac.reset_history()' );
is( sql( $node, $totals ), $before, 'reset_history() leaves the totals' );

done_testing();
