# How VACUUM shares out indexes, and what it reports.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(sql last_run start_sql finish_sql indexes_are_sound);
use VacuumControl qw(
  start_controlled_node create_slow_table hold_indexes release leader_of processes_of start_held
  finish_held poll_is
);
use Test::More;

my $node = start_controlled_node( 'parallel', 'vacuum_cost_page_dirty = 20' );

# Returns what a VACUUM (VERBOSE) printed.
sub vacuum_verbose {
    my ( $table, $options, @settings ) = @_;
    my $job =
      start_sql( $node, ( map { "SET $_" } @settings ), "VACUUM (VERBOSE, $options) $table" );
    return ( finish_sql($job) )[1];
}

# The second and the fourth index have over 60 pages, the others 12.
sub create_uneven_table {
    my ($table) = @_;
    create_slow_table( $node, $table, indexes => 4, fillfactor => 90 );
    sql( $node, <<"SQL" );
ALTER INDEX ${table}_c2 SET (fillfactor = 10);
ALTER INDEX ${table}_c4 SET (fillfactor = 10);
REINDEX INDEX ${table}_c2;
REINDEX INDEX ${table}_c4;
SQL
    return;
}

subtest 'longest first, the leader taking part' => sub {
    create_uneven_table('uneven');
    my $vacuum =
      start_held( $node, 'uneven', commands => ['VACUUM (PARALLEL 1) uneven'], processes => 2 );
    my $running = q{FROM parvac.index_progress WHERE state = 'vacuuming'};
    is( sql( $node, "SELECT indexrelid::regclass $running ORDER BY 1" ),
        "uneven_c2\nuneven_c4", 'the largest indexes start first' );
    is( sql( $node, "SELECT count(*) $running AND worker_pid = pid" ), 1, 'the leader has one' );
    finish_held( $node, $vacuum );
    indexes_are_sound( $node, 'uneven', 'the indexes are sound' );
};

subtest 'the report counts the workers' => sub {
    create_slow_table( $node, $_ ) for qw(by_stock by_workers);
    sql( $node, 'CHECKPOINT' );

    # Their rows are spread over unequal numbers of pages, so log those pages' images beforehand.
    sql( $node, q{SELECT FROM pg_class WHERE relname ~ '^by_' FOR KEY SHARE} );
    my $stock = vacuum_verbose( 'by_stock', 'PARALLEL 0', 'parvac.enabled = off' );
    my $vacuum =
      start_held( $node, 'by_workers', commands => ['VACUUM (VERBOSE, PARALLEL 2) by_workers'] );
    my $parallel = ( finish_held( $node, $vacuum ) )[1];

    # Two thirds of the work were the workers'. Their start-up may add catalog reads.
    for my $unit ( 'hits', 'dirtied', 'records', 'bytes' ) {
        my ( $expected, $reported ) = map { /(?:buffer|WAL) usage:.*?(\d+) $unit/ } $stock,
          $parallel;
        cmp_ok( $reported, '>=', 0.95 * $expected, "no $unit are lost" );
        cmp_ok( $reported, '<=', 1.3 * $expected,  "no $unit count twice" );
    }
    my @stock_lines = $stock =~ /index "by_stock(.*)/g;
    is( scalar @stock_lines, 3, 'stock has a line for each index' );
    is_deeply( [ $parallel =~ /index "by_workers(.*)/g ], \@stock_lines, 'parvac has the same' );

    my @messages = $parallel =~ /(parallel workers: .*(?:\n(?:DETAIL|HINT): .*)*)/g;
    is( scalar @messages, 1, 'parvac adds one message' );
    like(
        $messages[0],
        qr/^parallel workers: index vacuum: 2 planned, 2 launched in total/,
        'it counts the workers'
    );
    my $limit = last_run( $node, 'by_workers', 'limited_by' );
    like( $messages[0], qr/limited by:? \Q$limit\E/i, 'it says what limited the run' );
};

subtest 'and their I/O time' => sub {
    create_slow_table( $node, 'cold', rows => 20_000 );
    $node->restart;

    # Reads of the catalogs would count in the statistics alone.
    sql( $node, 'VACUUM (PARALLEL 2) by_workers' );
    my $read_time = 'SELECT blk_read_time FROM pg_stat_database WHERE datname = current_database()';
    my $vacuum    = start_held( $node, 'cold',
        commands => [ 'SET track_io_timing = on', 'VACUUM (VERBOSE, PARALLEL 2) cold' ] );
    my ($reported) = ( finish_held( $node, $vacuum ) )[1] =~ m{I/O timings: read: ([\d.]+) ms};
    poll_is( $node, 'SELECT count(*) ' . processes_of( $vacuum->{pid} ), 0, 'the vacuum is gone' );
    cmp_ok( abs( $reported / sql( $node, $read_time ) - 1 ),
        '<', 0.25, 'the report has what the statistics have, which is mostly theirs' );
};

subtest 'caps' => sub {
    my @cases = (
        [ 'PARALLEL 8', 'max_parallel_workers = 20',            '3|3|' ],
        [ 'PARALLEL 3', 'max_parallel_maintenance_workers = 2', '2|2|' ],
        [ 'PARALLEL 3', 'max_parallel_maintenance_workers = 0', '0|0|disabled' ],
        [ 'PARALLEL 0', 'max_parallel_workers = 20',            '0|0|disabled' ],
    );
    for my $number ( keys @cases ) {
        my ( $option, $setting, $expected ) = @{ $cases[$number] };
        create_slow_table( $node, "capped$number", indexes => 4, fillfactor => 90 );
        vacuum_verbose( "capped$number", $option, $setting );
        is(
            last_run( $node, "capped$number", 'workers_planned, workers_launched, serial_reason' ),
            $expected,
            "$option of four indexes with $setting"
        );
    }
};

subtest 'worker slots' => sub {
    create_slow_table( $node, $_ ) for qw(taker one_left none_left);
    my $taker = start_held( $node, 'taker', commands => ['VACUUM (PARALLEL 2) taker'] );

    like(
        vacuum_verbose( 'one_left', 'PARALLEL 2', 'max_parallel_workers = 3' ),
        qr/index vacuum: 2 planned, 1 launched/,
        'a vacuum takes the slot that is free'
    );
    vacuum_verbose( 'none_left', 'PARALLEL 2', 'max_parallel_workers = 2' );
    is(
        last_run( $node, 'none_left', 'outcome, workers_launched, serial_reason' ),
        'completed|0|no worker slot',
        'with none free it runs serially'
    );
    finish_held( $node, $taker );
    indexes_are_sound( $node, $_, "the indexes of $_ are sound" ) for qw(one_left none_left);
};

subtest 'an index under min_parallel_index_scan_size' => sub {
    create_uneven_table('mixed');
    my $hold = hold_indexes( $node, 'mixed_c1', 'mixed_c3' );
    my $job =
      start_sql( $node, 'SET min_parallel_index_scan_size = 30', 'VACUUM (PARALLEL 3) mixed' );

    # A worker that took a small index would be waiting there too.
    poll_is( $node,
        'SELECT leader_pid IS NULL, wait_event ' . processes_of( leader_of( $node, 'mixed' ) ),
        't|BufferPin', 'it stays with the leader' );
    release( $node, $hold );
    finish_sql($job);
    is( last_run( $node, 'mixed', 'workers_launched' ), 1, 'only large indexes earn a worker' );
    indexes_are_sound( $node, 'mixed', 'it is not skipped' );
};

done_testing();
