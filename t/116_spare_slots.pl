# The workers of autovacuums leave four worker slots to others, unless the pool's size is set.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest qw(sql set_conf last_run start_sql finish_sql);
use VacuumControl qw(
  start_scenario_node create_paced_table add_dead_rows hold_step release_step wait_until_held
  autovacuum poll_is
);
use Test::More;

# The server's defaults. The supervisor and the logical replication launcher leave six slots.
my $node = start_scenario_node(
    'spare_slots',
    'max_worker_processes = 8',
    'max_parallel_workers = 8',
    'parvac.autovacuum_max_parallel_workers = 8'
);
create_paced_table( $node, 'wanting', 6 );
sql( $node, 'ALTER TABLE wanting SET (autovacuum_parallel_workers = 5)' );
my @others = create_paced_table( $node, 'other', 3 );

# Checks parvac.explain, and then a real autovacuum. A census may have a slot for a moment, so one
# that got too few workers is repeated.
sub gets {
    my ( $workers, $bound_by, $reason, $label ) = @_;
    poll_is(
        $node,
        q{SELECT DISTINCT workers, bound_by, serial_reason FROM parvac.explain('wanting')},
        "$workers|$bound_by|$reason",
        "$label: the plan"
    );
    for ( 1 .. 5 ) {
        add_dead_rows( $node, 'wanting' );
        autovacuum( $node, 'wanting' );
        last if last_run( $node, 'wanting', 'workers_launched' ) >= $workers;
    }
    return is( last_run( $node, 'wanting', 'workers_launched, serial_reason' ),
        "$workers|$reason", "$label: the run" );
}

# A manual vacuum stands for whatever else takes slots.
sub with_slots_taken {
    my ( $count, $code ) = @_;
    add_dead_rows( $node, 'other' );
    hold_step( $node, 'bulkdelete', @others );
    my $job = start_sql( $node, "VACUUM (PARALLEL $count) other" );
    wait_until_held( $node, $count + 1 );
    $code->();
    release_step( $node, 'bulkdelete', @others );
    return finish_sql($job);
}

gets( 2, 'max_worker_processes', q{}, 'six free slots' );
with_slots_taken( 1, sub { gets( 1, 'max_worker_processes', q{},              'five' ) } );
with_slots_taken( 2, sub { gets( 0, 'max_worker_processes', 'no worker slot', 'four' ) } );

set_conf( $node, 'parvac.autovacuum_pool_size' => 3 );
with_slots_taken( 2, sub { gets( 3, 'parvac.autovacuum_pool_size', q{}, 'a pool that is set' ) } );

done_testing();
