# limited_by and serial_reason blame only what would have made a difference.
# Versions: any
use strict;
use warnings;

use Test::More;

use ParvacTest qw(sql wait_until test_module last_run start_sql finish_sql);
use VacuumControl qw(start_scenario_node create_paced_table create_wide_table pace);

my $node = start_scenario_node('diagnoses');

pace( $node, 'bulkdelete', 700, create_paced_table( $node, 'even', 3 ) );
sql( $node, 'VACUUM (PARALLEL 2) even' );
is( last_run( $node, 'even', 'workers_launched' ), 2, 'three equal indexes run side by side' );

# A worker that is slow to start on a busy machine leaves two indexes to one process.
like( last_run( $node, 'even', 'limited_by' ), qr/\A(?:indexes|workers)\z/, 'and none is blamed' );

create_paced_table( $node, 'canceled', 3 );
my $vacuum = start_sql( $node, 'SET vacuum_cost_delay = 100', 'SET vacuum_cost_limit = 1',
    'SET vacuum_cost_page_hit = 10000', 'VACUUM (PARALLEL 2) canceled' );
wait_until( $node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'VacuumDelay'} );
sql( $node, 'SELECT pg_cancel_backend(pid) FROM parvac.activity' );
finish_sql($vacuum);
is( last_run( $node, 'canceled', 'outcome, serial_reason' ),
    'canceled|no index pass', 'a vacuum that is canceled in its heap scan' );

create_wide_table( $node, 'cold', 500 );
{
    local $ENV{LD_PRELOAD} = test_module('slow_reads');
    $node->restart;
}
sql( $node, 'VACUUM cold' );
is( last_run( $node, 'cold', 'limited_by' ), 'disk', 'a vacuum that waits for reads' );

done_testing();
