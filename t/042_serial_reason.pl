# Why a vacuum had no workers. The budget is in 033_spare_workers.pl, a pool in use in 030_pool.pl,
# and the reasons that follow a fault are with the tests of faults.
# Versions: any
use strict;
use warnings;

use Test::More;

use ParvacTest qw(sql set_conf last_run start_sql finish_sql);
use VacuumControl qw(
  start_scenario_node create_paced_table hold_step release_step wait_until_held autovacuum
);

my $node    = start_scenario_node( 'serial_reason', 'max_parallel_workers = 2' );
my $columns = 'workers_planned, workers_launched, serial_reason';

# Each scenario has a table of its own, so that no timings of an earlier one bear on it.
sub vacuum_new_table {
    my ( $table, $indexes, $command ) = @_;
    create_paced_table( $node, $table, $indexes );
    sql( $node, "$command $table" );
    return last_run( $node, $table, $columns );
}

is( vacuum_new_table( 'parallel', 3, 'VACUUM' ), '2|2|', 'NULL when workers ran' );

is( vacuum_new_table( 'by_option',  3, 'VACUUM (PARALLEL 0)' ), '0|0|disabled', 'PARALLEL 0' );
is( vacuum_new_table( 'by_setting', 3, 'SET max_parallel_maintenance_workers = 0; VACUUM' ),
    '0|0|disabled', 'max_parallel_maintenance_workers = 0' );

is(
    vacuum_new_table( "indexes$_", $_, 'VACUUM (PARALLEL 2)' ),
    '0|0|too little work',
    "a table with $_ indexes"
) for 0, 1;
is(
    vacuum_new_table( 'small', 3, q{SET min_parallel_index_scan_size = '1MB'; VACUUM} ),
    '0|0|too little work',
    'indexes below min_parallel_index_scan_size'
);

# Without dead rows, a B-tree is scanned only if many of its pages wait to be recycled.
sql( $node, <<'SQL' );
CREATE TABLE clean AS SELECT generate_series(1, 20000) AS id;
CREATE INDEX ON clean (id);
CREATE INDEX ON clean (id);
VACUUM clean;
SQL
is( last_run( $node, 'clean', $columns ), '0|0|too little work', 'B-trees with nothing to do' );
sql( $node, 'DELETE FROM clean WHERE id > 100; VACUUM (PARALLEL 0) clean; VACUUM clean' );
is( last_run( $node, 'clean', "index_passes, $columns" ),
    '0|1|1|', 'but not B-trees with pages to recycle' );

is( sql( $node, <<"SQL" ), '0|0|temporary table', 'a temporary table' );
CREATE TEMPORARY TABLE scratch AS SELECT generate_series(1, 1000) AS id;
CREATE INDEX ON scratch (id);
CREATE INDEX ON scratch (id);
DELETE FROM scratch;
VACUUM scratch;
SELECT $columns FROM parvac.history WHERE relid = 'scratch'::regclass;
SQL

my @held = create_paced_table( $node, 'greedy', 3 );
hold_step( $node, 'bulkdelete', @held );
my $greedy = start_sql( $node, 'VACUUM (PARALLEL 2) greedy' );
wait_until_held( $node, 3 );
is(
    vacuum_new_table( 'late', 3, 'VACUUM (PARALLEL 2)' ),
    '2|0|no worker slot',
    'another vacuum has all of max_parallel_workers'
);
release_step( $node, 'bulkdelete', @held );
finish_sql($greedy);

set_conf( $node, 'parvac.autovacuum_max_parallel_workers' => 0 );
create_paced_table( $node, 'automatic', 3 );
autovacuum( $node, 'automatic' );
is( last_run( $node, 'automatic', $columns ),
    '0|0|disabled', 'parvac.autovacuum_max_parallel_workers = 0' );

done_testing();
