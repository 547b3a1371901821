# Automatic workers are used only where they shorten a vacuum.
# Versions: any
use strict;
use warnings;

use Test::More;

use ParvacTest qw(sql set_conf create_bloated_table last_run);
use VacuumControl qw(
  start_scenario_node pace hold_step release_step wait_until_held make_due await_autovacuums
  autovacuum poll_is start_held resume
);

my $node = start_scenario_node(
    'spare_workers',
    'min_parallel_index_scan_size = 512kB',
    'parvac.autovacuum_pool_size = 2'
);

my @small = map { "small$_" } 1 .. 10;
create_bloated_table( $node, $_, rows => 1000 ) for @small;
autovacuum( $node, @small );
is( sql( $node, <<'SQL' ), '10|0|too little work', 'small tables get no worker' );
SELECT count(*), sum(workers_planned + workers_launched), serial_reason FROM parvac.history
GROUP BY serial_reason
SQL

set_conf( $node, min_parallel_index_scan_size => 0, autovacuum_vacuum_cost_limit => 7 );

# Eight B-trees use the budget. Three small paced indexes come after them; returns their names.
sub create_costly_table {
    my ($table) = @_;
    my @paced = map { "${table}_$_" } 1 .. 3;
    create_bloated_table( $node, $table, rows => 3000, indexes => 8, fillfactor => 10 );
    sql( $node, join q{},
        map { "CREATE INDEX $_ ON $table USING paced (point(id, id)) WHERE id < 9;" } @paced );
    return @paced;
}

# The states of a table's indexes, counted, and the number of its workers.
sub progress_of {
    my ($table) = @_;
    return <<"SQL";
SELECT format('%s done, %s vacuuming, %s waiting, %s workers',
              count(*) FILTER (WHERE state = 'done'), count(*) FILTER (WHERE state = 'vacuuming'),
              count(*) FILTER (WHERE state = 'waiting'), workers)
FROM parvac.activity JOIN parvac.index_progress USING (run_id)
WHERE relid = '$table'::regclass GROUP BY workers
SQL
}

my @held = map { create_costly_table($_) } qw(automatic explicit);
sql( $node, 'ALTER TABLE explicit SET (autovacuum_parallel_workers = 2)' );
hold_step( $node, 'bulkdelete', @held );

# Once the workers run, the budget falls to far less than one process could spend.
my $mark   = sql( $node, 'SELECT max(run_id) FROM parvac.history' );
my $vacuum = start_held( $node, 'automatic', automatic_workers => 1 );
set_conf( $node, autovacuum_vacuum_cost_delay => '10ms' );
resume( $node, $vacuum );
poll_is(
    $node,
    progress_of('automatic'),
    '8 done, 1 vacuuming, 2 waiting, 0 workers',
    'automatic workers leave although indexes are waiting'
);

make_due( $node, 'explicit' );
wait_until_held( $node, 1 + 3 );
is(
    sql( $node, progress_of('explicit') ),
    '8 done, 3 vacuuming, 0 waiting, 2 workers',
    'another table gets their places in the pool, and workers that were asked for stay'
);

release_step( $node, 'bulkdelete', @held );
await_autovacuums( $node, $mark, qw(automatic explicit) );
is( last_run( $node, 'automatic', 'workers_launched, outcome' ),
    '2|completed', 'two workers had been launched, and the leader finished alone' );
is( sql( $node, <<'SQL' ), 8, 'it left no dead row in any B-tree' );
SELECT count(*) FROM parvac.index_history
WHERE relid = 'automatic'::regclass AND tuples_removed = 1000
SQL

# The workers of a plain VACUUM are automatic too. These indexes are slow enough to be worth some.
pace( $node, 'bulkdelete', 30, create_costly_table('manual') );

sub vacuum_manually {
    my ( $delay, $victim ) = @_;
    sql( $node, <<"SQL" );
DELETE FROM manual WHERE id % 30 = $victim;
SET max_parallel_maintenance_workers = 2;
SET vacuum_cost_limit = 10;
SET vacuum_cost_delay = $delay;
VACUUM manual;
SQL
    return last_run( $node, 'manual', 'workers_planned > 0, serial_reason' );
}

is( vacuum_manually( 10, 1 ), 'f|budget', 'a table that was never timed gets none on a small budget' );
is( vacuum_manually( 10, 2 ), 'f|budget', 'nor does one that was' );
is( vacuum_manually( 0,  4 ), 't|',       'they come when the budget is lifted' );

done_testing();
