# Each form of the dead set answers as the server's own callback does, for every TID.
# Versions: 15 17 18
use strict;
use warnings;

use GinSpy        qw(spy_on_gin hold_gin gin_calls);
use ParvacTest    qw(sql start_sql finish_sql create_bloated_table indexes_are_sound);
use VacuumControl qw(
  start_controlled_node hold_indexes release leader_of wait_for_processes log_position log_since
);
use Test::More;

my $node = start_controlled_node( 'dead_set', 'autovacuum = off' );
spy_on_gin( $node, 'gin_spy' );

# A flat set serves up to 1 MB, which at 291 rows a page is some 29,000 pages.
my $many_pages = 30_000;

# Rows without data, so that offsets go as high as they can.
sub fill_pages {
    my ( $table, $pages ) = @_;
    sql( $node, "INSERT INTO $table SELECT FROM generate_series(1, 291 * $pages)" );
    return;
}

sub create_table {
    my ( $table, $pages ) = @_;
    sql( $node, <<"SQL" );
CREATE UNLOGGED TABLE $table (tags int[], padding text);
CREATE INDEX ${table}_first ON $table USING gin (tags) WHERE tags IS NOT NULL;
CREATE INDEX ${table}_second ON $table USING gin (tags) WHERE tags IS NOT NULL;
SQL
    fill_pages( $table, $pages );
    return;
}

# A hole in the file reads as empty pages, and the next rows go to its end.
sub extend_table {
    my ( $table, $pages ) = @_;
    my $file = $node->data_dir . q{/} . sql( $node, "SELECT pg_relation_filepath('$table')" );
    truncate $file, $pages * sql( $node, 'SHOW block_size' ) or die "could not extend $file: $!";
    return;
}

sub answers {
    my ($position) = @_;
    return [ map { "$_->{lookup}: $_->{dead} dead, checksum $_->{checksum}" }
          gin_calls( $node, $position, 'bulkdelete' ) ];
}

# The condition picks the dead rows by their page and item numbers.
sub check_form {
    my ( $table, $condition, $form, $workers ) = @_;
    my $expected = sql( $node, <<"SQL" );
CREATE INDEX ${table}_last ON $table (tags) WHERE padding IS NULL;
WITH place AS (SELECT ctid AS tid, (ctid::text::point)[0]::bigint AS page,
                      (ctid::text::point)[1]::int AS item FROM $table),
     dead AS (DELETE FROM $table USING place WHERE ctid = tid AND ($condition)
              RETURNING (page * 1000 + item) % 1000003 AS number)
SELECT count(*) || ' dead, checksum ' || sum(number * number % 1000003) FROM dead;
SQL

    # Canceled in its last index, the server's own vacuum leaves the same dead TIDs for parvac's.
    my $position = log_position($node);
    my $vacuum   = "VACUUM (INDEX_CLEANUP on, TRUNCATE off, PARALLEL %d) $table";
    my $hold     = hold_indexes( $node, "${table}_last" );
    my $job      = start_sql( $node, 'SET parvac.enabled = off', sprintf $vacuum, 0 );
    my $leader   = leader_of( $node, $table );
    wait_for_processes( $node, $leader, 1, 'BufferPin' );
    sql( $node, "SELECT pg_cancel_backend($leader)" );
    finish_sql($job);
    release( $node, $hold );
    sql( $node, "DROP INDEX ${table}_last" );
    is_deeply( answers($position), [ ("server: $expected") x 2 ], "$table: the server's answers" );

    $position = log_position($node);
    $hold     = hold_gin($node);
    $job      = start_sql( $node, 'SET log_min_messages = debug1', sprintf $vacuum, $workers );
    wait_for_processes( $node, leader_of( $node, $table ), $workers + 1, 'advisory' );
    release( $node, $hold );
    finish_sql($job);
    like( log_since( $node, $position ), qr/dead set: $form/, "$table: the set is $form" );
    is_deeply(
        answers($position),
        [ ("parvac: $expected") x 2 ],
        "$table: its answers are the same, with $workers workers"
    );
    sql( $node, "DROP TABLE $table" );
    return;
}

create_table( 'dense', 40 );
check_form( 'dense', '(page + item) % 3 = 0', 'flat', 1 );

create_table( 'low_offsets', 40 );
check_form( 'low_offsets', 'page BETWEEN 7 AND 20 AND item <= 3', 'flat', 0 );

create_table( 'clustered', 40 );
extend_table( 'clustered', $many_pages );
fill_pages( 'clustered', 40 );
check_form( 'clustered', 'page % 5 <> 0 AND item % 2 = 1', 'ranked', 1 );

create_table( 'sparse', 1 );
sql( $node, <<"SQL" );
ALTER TABLE sparse SET (fillfactor = 10);
INSERT INTO sparse (padding) SELECT repeat('x', 450) FROM generate_series(1, $many_pages);
SQL
check_form( 'sparse', 'page % 100 <> 1 AND item % 10 = 1', 'list', 1 );

# A set too large for the cache, and B-trees with and without posting lists. Live rows lie before
# and after the pages that it covers.
for my $workers ( 0, 1 ) {
    my $table = "posting$workers";
    create_bloated_table( $node, $table, indexes => 2, rows => 1000 );
    my $insert = "INSERT INTO $table SELECT id, id % 500, id * 7919 % 100003 FROM generate_series";
    sql( $node, "VACUUM FULL $table; $insert(1001, 6000) id" );
    extend_table( $table, 15_000 );
    sql( $node, "$insert(6001, 12000) id" );
    sql( $node, "DELETE FROM $table WHERE id BETWEEN 2000 AND 11000 AND id % 3 = 0" );

    sql( $node, "VACUUM (INDEX_CLEANUP on, PARALLEL $workers) $table" );
    indexes_are_sound( $node, $table, "both B-trees are sound, with $workers workers" );
}

done_testing();
