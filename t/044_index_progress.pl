# parvac.index_progress follows each index through a vacuum, and names the process that has it.
# Versions: any
use strict;
use warnings;

use Test::More;

use ParvacTest qw(sql wait_until last_run start_sql finish_sql);
use VacuumControl qw(
  start_scenario_node create_paced_table hold_step release_step wait_until_held poll_is
);

my $node = start_scenario_node('index_progress');

# Waits for the states of t_1, t_2 and t_3.
sub reaches {
    my ( $states, $label ) = @_;
    my $query = q{SELECT string_agg(state, ', ' ORDER BY index) FROM parvac.index_progress};
    return poll_is( $node, $query, $states, $label );
}

my @indexes = create_paced_table( $node, 't', 3 );
hold_step( $node, $_, @indexes ) for qw(bulkdelete cleanup);
my $vacuum = start_sql( $node, 'VACUUM (PARALLEL 1) t' );

wait_until_held( $node, 2 );
reaches( 'vacuuming, vacuuming, waiting', 'two processes have two of three indexes' );
is( sql( $node, <<'SQL' ), "client backend\nparallel worker", 'worker_pid names each of the two' );
SELECT backend_type FROM parvac.index_progress p JOIN pg_stat_activity s ON s.pid = p.worker_pid
WHERE coalesce(s.leader_pid, s.pid) = p.pid ORDER BY 1
SQL
is(
    sql(
        $node, q{SELECT worker_pid, elapsed_ms FROM parvac.index_progress WHERE state = 'waiting'}
    ),
    '|0',
    'a waiting index has no process and no time'
);
is( sql( $node, <<'SQL' ), '3|postgres|t|1', 'the rows belong to the run in parvac.activity' );
SELECT count(*), datname, relid::regclass, workers
FROM parvac.activity JOIN parvac.index_progress USING (run_id, pid, datname)
JOIN pg_index ON pg_index.indexrelid = index_progress.indexrelid AND indrelid = relid
GROUP BY 2, 3, 4
SQL

my $of_first = q{FROM parvac.index_progress WHERE indexrelid = 't_1'::regclass};
my $elapsed  = sql( $node, "SELECT elapsed_ms $of_first" );
cmp_ok( sql( $node, "SELECT elapsed_ms $of_first" ), '>', $elapsed, 'elapsed_ms runs' );

release_step( $node, 'bulkdelete', 't_1' );
reaches( 'done, vacuuming, vacuuming', 'the process that is free takes the third' );
$elapsed = sql( $node, "SELECT elapsed_ms $of_first" );
is( sql( $node, "SELECT elapsed_ms $of_first" ), $elapsed, 'it stands once the index is done' );

release_step( $node, 'bulkdelete', qw(t_2 t_3) );
reaches( 'cleaning up, waiting, waiting', 'cleanup begins' );
release_step( $node, 'cleanup', 't_1' );
reaches( 'done, cleaning up, waiting', 'cleanup moves on' );

my $run_id = sql( $node, 'SELECT run_id FROM parvac.activity' );
release_step( $node, 'cleanup', qw(t_2 t_3) );
finish_sql($vacuum);
is( sql( $node, 'SELECT count(*) FROM parvac.index_progress' ), 0, 'the rows go with the vacuum' );
is( last_run( $node, 't', 'run_id' ), $run_id, 'the history has the run under the same number' );
cmp_ok(
    sql( $node, q{SELECT elapsed_ms FROM parvac.index_history WHERE indexrelid = 't_1'::regclass} ),
    '>', $elapsed, q{an index's time in the history covers both steps}
);

done_testing();
