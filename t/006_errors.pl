# An error in a pass names its own index, and leaves a session that works.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(sql last_run start_sql finish_sql indexes_are_sound);
use VacuumControl qw(
  start_controlled_node create_slow_table hold_indexes release leader_of wait_for_processes
  start_held finish_held
);
use Test::More;

my $node = start_controlled_node( 'errors', 'autovacuum = off' );

sub indexes_named {
    my ($message) = @_;
    my %names = map { $_ => 1 } $message =~ /index "(?:public[.])?(\w+)"/g;
    return join q{ }, sort keys %names;
}

subtest 'a cancel' => sub {
    for my $workers ( 0, 2 ) {
        my $table = "canceled$workers";
        create_slow_table( $node, $table );

        # So small that it stays with the leader.
        sql( $node, "CREATE INDEX ${table}_last ON $table (id)" );
        my $hold = hold_indexes( $node, "${table}_last" );
        my $job  = start_sql(
            $node,
            'SET min_parallel_index_scan_size = 50',
            "VACUUM (PARALLEL $workers) $table",
            q{SELECT 'usable'}
        );
        my $leader = leader_of( $node, $table );
        wait_for_processes( $node, $leader, 1, 'BufferPin' );
        sql( $node, "SELECT pg_cancel_backend($leader)" );
        my ( $output, $error ) = finish_sql($job);
        release( $node, $hold );

        is( last_run( $node, $table, 'outcome, workers_launched' ),
            "canceled|$workers", "canceled with $workers workers" );
        is( indexes_named($error), "${table}_last", 'the context names the index at hand alone' );
        is( $output,               'usable',        'the session goes on' );
        sql( $node, "VACUUM (PARALLEL 2) $table" );
        is( last_run( $node, $table, 'workers_launched' ), 2, 'the next vacuum has its workers' );
        sql( $node, "DROP INDEX ${table}_last" );
        indexes_are_sound( $node, $table, 'and leaves sound indexes' );
    }
};

subtest 'a corrupt page' => sub {
    my @tables = qw(serial parallel);
    create_slow_table( $node, "in_$_" ) for @tables;
    my @files = map { sql( $node, "SELECT pg_relation_filepath('in_${_}_c3')" ) } @tables;
    my $page  = sql( $node, 'SHOW block_size' );
    $node->stop;
    for my $file ( map { $node->data_dir . "/$_" } @files ) {
        open my $handle, '+<:raw', $file or die "could not open $file: $!";
        seek $handle, 20 * $page, 0;
        print {$handle} "\xff" x $page;
        close $handle or die "could not write $file: $!";
    }
    $node->start;

    my @start = ('\set VERBOSITY verbose');
    my $error = ( finish_sql( start_sql( $node, @start, 'VACUUM (PARALLEL 0) in_serial' ) ) )[1];
    like( $error, qr/ERROR: +XX001: invalid page in block 20/, "serial: the server's error" );
    is( indexes_named($error), 'in_serial_c3', 'serial: the context names the corrupt index' );

    my $vacuum = start_held( $node, 'in_parallel',
        commands => [ @start, 'VACUUM (PARALLEL 2) in_parallel', q{SELECT 'usable'} ] );
    ( my $output, $error ) = finish_held( $node, $vacuum );
    like( $error, qr/ERROR: +XX001: invalid page in block 20/, "parallel: the server's error" );
    is( indexes_named($error), 'in_parallel_c3', 'parallel: the context names the corrupt index' );
    is( $output,               'usable',         'the session goes on' );

    # The two sound indexes may be half done; the heap must have kept its slots for them.
    sql( $node, 'REINDEX INDEX in_parallel_c3' );
    indexes_are_sound( $node, 'in_parallel', 'no heap slot was freed' );
    sql( $node, 'VACUUM (PARALLEL 2) in_parallel' );
    is(
        last_run( $node, 'in_parallel', 'outcome, serial_reason' ),
        'completed|earlier failure',
        "the table's next vacuum is serial"
    );
};

done_testing();
