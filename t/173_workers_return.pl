# The plan follows the rate within a pass.
# Versions: 17 18
use strict;
use warnings;

use ParvacTest    qw(create_bloated_table finish_sql indexes_are_sound last_run sql start_sql);
use VacuumControl qw(hold_indexes leader_of poll_is release start_controlled_node wait_for_processes);
use Test::More;

my $node = start_controlled_node( 'return', 'max_parallel_maintenance_workers = 2' );

sub create_table {
    my ($table) = @_;
    create_bloated_table( $node, $table, rows => 3600, indexes => 12, fillfactor => 10 );
    return map { "${table}_c$_" } 1 .. 12;
}

sub set_rate {
    my ( $pid, $rate ) = @_;
    return sql( $node, "SELECT parvac.set_cost_rate($pid, '$rate')" );
}

subtest 'a pass that began without workers' => sub {
    my @indexes = create_table('serial');
    my $first   = hold_indexes( $node, $indexes[0] );
    my $others  = hold_indexes( $node, @indexes[ 1 .. 11 ] );
    my $vacuum  = start_sql( $node, 'SET vacuum_cost_delay = 10', 'VACUUM serial' );
    my $pid     = leader_of( $node, 'serial' );
    wait_for_processes( $node, $pid, 1, 'BufferPin' );
    is( sql( $node, 'SELECT workers FROM parvac.activity' ), 0, 'has none at a low rate' );

    set_rate( $pid, 'Infinity' );
    release( $node, $first );
    wait_for_processes( $node, $pid, 3, 'BufferPin' );
    release( $node, $others );
    finish_sql($vacuum);
    is( last_run( $node, 'serial', 'index_passes, workers_launched, serial_reason' ), '1|2|', 'and gets them at a high one' );
};

subtest 'workers that left' => sub {
    my $hold   = hold_indexes( $node, create_table('left_alone') );
    my $vacuum = start_sql( $node, 'VACUUM left_alone' );
    my $pid    = leader_of( $node, 'left_alone' );
    wait_for_processes( $node, $pid, 3, 'BufferPin' );
    set_rate( $pid, 100 );
    release( $node, $hold );
    poll_is( $node, 'SELECT workers FROM parvac.activity', 0, 'leave at a low rate' );

    set_rate( $pid, 'Infinity' );
    finish_sql($vacuum);
    is( last_run( $node, 'left_alone', 'index_passes, workers_launched > 2' ), '1|t', 'and come back at a high one' );
};

is( sql( $node, 'SELECT DISTINCT tuples_removed, cost_spent < 150 FROM parvac.index_history' ), '1200|t', 'each index was vacuumed once' );
indexes_are_sound( $node, $_, "$_ is sound" ) for qw(serial left_alone);

done_testing();
