# The prefetch finds the files of every sort of table.
# Versions: 15 18
use strict;
use warnings;

use DiskSpy qw(
  create_paged_table delete_from_pages file_of heap_passes is_prefetched make_cold
  passes_are_prefetched start_spied_node trace_of
);
use ParvacTest              qw(sql);
use PostgreSQL::Test::Utils qw(append_to_file);
use Session                 ();
use Test::More;

my $node = start_spied_node(
    'tables',
    'allow_in_place_tablespaces = on',
    'ignore_checksum_failure = on',
    'temp_buffers = 100'
);
my ( $page_size, $segment_pages ) = split /\n/, sql( $node, <<'SQL' );
SELECT setting FROM pg_settings WHERE name IN ('block_size', 'segment_size') ORDER BY name
SQL

# Begins an empty table with a hole, most of which its visibility map lets a vacuum skip. The map's
# pages have no checksum.
sub begin_with_hole {
    my ( $table, $pages ) = @_;
    my $file = file_of( $node, $table );
    truncate $file, $pages * $page_size or die "could not extend $file: $!";

    my $header = pack 'x12 S4 x4', 24, $page_size, $page_size, $page_size | 4;
    my $room   = $page_size - length $header;
    my $bits   = "\xff" x ( $pages / 4 - 1 );
    append_to_file( "${file}_vm", $header . pack "a$room", $_ ) for unpack "(a$room)*", $bits;
    return;
}

sql( $node, q{CREATE TABLESPACE elsewhere LOCATION ''} );
create_paged_table( $node, 'moved',    800, fillfactor => 10, clauses => 'TABLESPACE elsewhere' );
create_paged_table( $node, 'unlogged', 800, fillfactor => 10, persistence => 'UNLOGGED' );
delete_from_pages( $node, $_ ) for qw(moved unlogged);

# The border between two segments is not on a multiple of any batch.
create_paged_table( $node, 'large', 0 );
my $hole = $segment_pages - 404;
begin_with_hole( 'large', $hole );
sql( $node, <<"SQL" );
INSERT INTO large SELECT id, repeat('x', 95) FROM generate_series(1, 6 * 800) id;
DELETE FROM large WHERE ctid > '(@{[ $hole - 1 ]},0)' AND id % 6 = 0;

CREATE TABLE toasted (id int, payload text);
ALTER TABLE toasted ALTER payload SET STORAGE external;
INSERT INTO toasted SELECT id, repeat('x', 3900) FROM generate_series(1, 1200) id;
DELETE FROM toasted WHERE id % 2 = 0;
SQL
make_cold($node);

sub vacuum {
    my ($table) = @_;
    return trace_of( $node, sub { sql( $node, "VACUUM (INDEX_CLEANUP on) $table" ) } );
}

for my $table (qw(moved unlogged)) {
    my $trace = vacuum($table);
    passes_are_prefetched( $node, $trace, $table, $table );
    is_prefetched( $trace, file_of( $node, "${table}_id" ), "$table: the index", in_vain => 1 );
}

my ( $scan, $rest ) = heap_passes( vacuum('large'), file_of( $node, 'large_id' ) );
my $first = file_of( $node, 'large' );
is_prefetched( $scan, $first,     'the end of the first segment: the heap scan' );
is_prefetched( $rest, $first,     'the end of the first segment: the second heap pass' );
is_prefetched( $scan, "$first.1", 'the second segment: the heap scan' );
is_prefetched( $rest, "$first.1", 'the second segment: the second heap pass' );

my $toast = sql( $node, q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'toasted'} );
( $scan, $rest ) = heap_passes( vacuum('toasted'), file_of( $node, "${toast}_index" ) );
is_prefetched( $scan, file_of( $node, $toast ), 'TOAST: the heap scan' );
is_prefetched( $rest, file_of( $node, $toast ), 'TOAST: the second heap pass' );

# What the session's own 100 buffers hold is advised all the same.
my $session = Session->new($node);
create_paged_table(
    $node, 'own', 1500,
    persistence => 'TEMPORARY',
    fillfactor  => 10,
    session     => $session
);
my ( $heap, $index ) =
  map { $node->data_dir . q{/} . $session->run("SELECT pg_relation_filepath('$_')") }
  qw(own own_id);
$session->run('DELETE FROM own WHERE id % 6 = 0');
( $scan, $rest ) = heap_passes( trace_of( $node, sub { $session->run('VACUUM own') } ), $index );
is_prefetched( $scan, $heap,  'temporary: the heap scan',        in_vain => 100 );
is_prefetched( $rest, $heap,  'temporary: the second heap pass', in_vain => 100 );
is_prefetched( $rest, $index, 'temporary: the index',            in_vain => 100 );

done_testing();
