# What an access method is given, and in which process. GIN depends on most of it.
# Versions: 15 16 18
use strict;
use warnings;

use GinSpy        qw(spy_on_gin hold_gin gin_calls);
use ParvacTest    qw(sql last_run start_sql finish_sql);
use VacuumControl qw(
  start_controlled_node create_slow_table make_due hold_indexes release leader_of processes_of
  wait_for_processes wait_for_run poll_is log_position
);
use Test::More;

my $node = start_controlled_node( 'index_calls', 'maintenance_work_mem = 60MB' );
spy_on_gin( $node, 'gin_spy' );

# Each GIN index has all its entries, dead ones too, in its pending list.
sub create_gin_table {
    my ( $table, $indexes ) = @_;
    sql( $node, "CREATE TABLE $table (id int, tags int[]) WITH (autovacuum_enabled = off)" );
    sql( $node, "CREATE INDEX ${table}_gin$_ ON $table USING gin (tags)" ) for 1 .. $indexes;
    sql( $node, <<"SQL" );
INSERT INTO $table SELECT id, ARRAY[id % 7] FROM generate_series(1, 3000) id;
DELETE FROM $table WHERE id % 3 = 0;
SQL
    return;
}

# An entry left in the pending list would match the new row in its dead row's place.
sub pending_lists_were_flushed {
    my ($table) = @_;
    is( sql( $node, <<"SQL" ), "0\n2000", "$table: the pending lists were flushed, then vacuumed" );
SELECT sum(gin_clean_pending_list(oid)) FROM pg_class WHERE relname ~ '^${table}_gin';
INSERT INTO $table SELECT -id, ARRAY[-1] FROM generate_series(1, 1000) id;
SET enable_seqscan = off;
SELECT count(*) FROM $table WHERE tags && ARRAY[0, 1, 2, 3, 4, 5, 6];
SQL
    return;
}

# Runs VACUUM (PARALLEL 2) with each of its three processes in one of three GIN indexes.
sub vacuum_in_three_processes {
    my ( $table, @settings ) = @_;
    my $hold   = hold_gin($node);
    my $job    = start_sql( $node, @settings, "VACUUM (PARALLEL 2) $table" );
    my $leader = leader_of( $node, $table );
    wait_for_processes( $node, $leader, 3, 'advisory' );
    my $queries = sql( $node, 'SELECT DISTINCT query, query_id IS NULL ' . processes_of($leader) );
    release( $node, $hold );
    finish_sql($job);
    return $queries;
}

sub summary {
    my ( $keys, @calls ) = @_;
    return [
        sort map {
            join q{ },
              grep { defined }
              @{$_}{ @{$keys} }
        } @calls
    ];
}

subtest 'VACUUM (PARALLEL)' => sub {
    my @keys = qw(process stats memory ring ring_size heap heap_tuples estimated);
    my ( %calls, %queries );
    for my $enabled (qw(off on)) {
        sql( $node, 'DROP TABLE IF EXISTS manual' );
        create_gin_table( 'manual', 3 );
        my $position = log_position($node);
        $queries{$enabled} = vacuum_in_three_processes(
            'manual',
            "SET parvac.enabled = $enabled",
            'SET compute_query_id = on'
        );
        $calls{$enabled}{$_} = [ gin_calls( $node, $position, $_ ) ] for qw(bulkdelete cleanup);
    }
    is( $queries{on}, 'VACUUM (PARALLEL 2) manual|f', "workers show the leader's query and an id" );
    is_deeply(
        summary( [qw(process stats)], @{ $calls{on}{bulkdelete} } ),
        [ 'leader null', 'worker null', 'worker null' ],
        'the first call gets no statistics'
    );
    is_deeply(
        summary( \@keys, @{ $calls{on}{bulkdelete} } ),
        summary( \@keys, @{ $calls{off}{bulkdelete} } ),
        "bulk delete gets the memory, ring and heap of the server's parallel vacuum"
    );
    my @cleanup_keys = qw(index stats heap heap_tuples estimated);
    is_deeply(
        summary( \@cleanup_keys, @{ $calls{on}{cleanup} } ),
        summary( \@cleanup_keys, @{ $calls{off}{cleanup} } ),
        'cleanup runs once for each index, on the result of bulk delete'
    );
    pending_lists_were_flushed('manual');
};

subtest 'cleanup without bulk delete' => sub {
    my $position = log_position($node);
    sql( $node, q{INSERT INTO manual VALUES (0, '{0}')} );
    vacuum_in_three_processes('manual');
    is_deeply(
        summary( [qw(process stats)], gin_calls( $node, $position, 'cleanup' ) ),
        [ 'leader null', 'worker null', 'worker null' ],
        'it is shared out, with no statistics'
    );
    is( sql( $node, q{SELECT gin_clean_pending_list('manual_gin3')} ),
        0, 'so GIN flushes its list' );
};

subtest 'conditional cleanup' => sub {
    create_slow_table( $node, 'btrees' );
    my @reports =
      map { ( finish_sql( start_sql( $node, 'VACUUM (VERBOSE, PARALLEL 2) btrees' ) ) )[1] } 1, 2;
    like(
        $reports[0],
        qr/index vacuum: 2 planned.*cleanup: 0 planned/,
        'after bulk delete, B-trees get no workers for cleanup'
    );
    like( $reports[1], qr/index vacuum: 0 planned.*cleanup: 2 planned/, 'without it they do' );
};

subtest 'autovacuum' => sub {
    create_gin_table( 'automatic', 2 );
    sql( $node, "CREATE INDEX automatic_btree$_ ON automatic (id)" ) for 1 .. 3;
    my $position = log_position($node);
    my @holds    = ( hold_indexes( $node, 'automatic_btree1' ), hold_gin($node) );
    make_due( $node, 'automatic' );
    my $leader = leader_of( $node, 'automatic' );

    # Workers run out of work while the leader is held, with a GIN index still to do.
    wait_for_processes( $node, $leader, 1, 'BufferPin' );
    release( $node, $holds[0] );
    poll_is(
        $node,
        'SELECT backend_type, wait_event ' . processes_of($leader),
        'autovacuum worker|advisory',
        'workers leave the pending list to the leader'
    );
    release( $node, $holds[1] );
    wait_for_run( $node, 'automatic' );
    cmp_ok( last_run( $node, 'automatic', 'workers_launched' ), '>', 0, 'workers ran' );
    is_deeply(
        summary( [qw(process stats)], gin_calls( $node, $position, 'bulkdelete' ) ),
        [ ('leader null') x 2 ],
        'the leader makes both first calls'
    );
    pending_lists_were_flushed('automatic');
};

subtest 'ANALYZE' => sub {
    create_gin_table( 'analyzed', 1 );
    my $position = log_position($node);
    sql( $node, 'VACUUM (ANALYZE) analyzed; ANALYZE analyzed' );
    is_deeply( summary( [qw(process stats)], gin_calls( $node, $position, 'analyze' ) ),
        ['leader null'], "its call passes through the index's earlier patch" );
};

done_testing();
