# Every VACUUM option, and a vacuum of many passes, keeps the rows and leaves sound indexes, with
# the settings that matter at their least and at generous values.
# Versions: 16 18
use strict;
use warnings;

use ParvacTest qw(start_node sql last_run major_version);
use Shapes     qw(load_shapes kinds each_method least_memory under_each_profile vacuum_is_sound);
use Test::More;

my $node = start_node('main');
load_shapes($node);
my $methods = kinds( each_method() );
my $version = major_version($node);

my @options = (
    qw(VERBOSE FREEZE ANALYZE DISABLE_PAGE_SKIPPING SKIP_LOCKED),
    'INDEX_CLEANUP on',
    'PROCESS_TOAST off',
    'TRUNCATE off',
    $version >= 16
    ? ( 'BUFFER_USAGE_LIMIT 0', 'BUFFER_USAGE_LIMIT 128', 'SKIP_DATABASE_STATS' )
    : (),
);

sub check_options {
    my ($workers) = @_;
    sql( $node,
"SET client_min_messages = warning; DROP TABLE IF EXISTS t; CALL create_shape('t', $methods, 300)"
    );
    vacuum_is_sound(
        $node, 'VACUUM of a table not seen before',
        table   => 't',
        vacuum  => 'VACUUM t',
        workers => $workers
    );
    my %expected_workers = (
        ( map { ( "(PARALLEL 2, $_) t" => $workers ) } @options ),
        '(PARALLEL 1024) t'                 => $workers,
        '(PARALLEL 2, ANALYZE) t (id, n)'   => $workers,
        '(PARALLEL 0) t'                    => 0,
        '(PARALLEL 2, INDEX_CLEANUP off) t' => 0,
        '(FULL) t'                          => 'no run',
        $version >= 16
        ? ( '(PROCESS_MAIN off) t' => 'no run', '(ONLY_DATABASE_STATS)' => 'no run' )
        : (),
        $version >= 18 ? ( '(PARALLEL 2) ONLY t' => $workers ) : (),
    );
    vacuum_is_sound(
        $node, "VACUUM $_",
        table   => 't',
        vacuum  => "VACUUM $_",
        workers => $expected_workers{$_}
    ) for sort keys %expected_workers;
    return;
}

# Up to 16, the least memory holds 174,761 dead rows. From 17 it holds fewer pages than these.
# Most rows die before the indexes are built, which saves time and takes as many passes.
sub check_passes {
    my ($workers) = @_;
    my ( $rows, $fillfactor ) = $version >= 17 ? ( 60_000, 10 ) : ( 380_000, 100 );
    vacuum_is_sound(
        $node, 'the least memory',
        table  => 'big',
        before => <<"SQL",
CALL create_table('big', '{btree, hash}', 'UNLOGGED', 'WITH (fillfactor = $fillfactor)');
CALL add_rows('big', $rows);
DELETE FROM big WHERE scatter(id, 1) >= 40;
CALL create_indexes('big');
DELETE FROM big WHERE scatter(id, 1) >= 10;
CALL note_sizes('big');
SET maintenance_work_mem = @{[ least_memory($node) ]}
SQL
        workers => $workers
    );
    cmp_ok( last_run( $node, 'big', 'index_passes' ), '>=', 3, 'takes three passes or more' );
    sql( $node, 'DROP TABLE big' );
    return;
}

under_each_profile(
    $node,
    sub {
        my ($profile) = @_;
        check_options( $profile->{workers} );
        check_passes( $profile->{workers} );
    }
);

done_testing();
