# Indexes of PostGIS, RUM and pgvector, as far as the server has them.
# Versions: 15 17
use strict;
use warnings;

use ParvacFaults qw(arm disarm run_vacuum start_puppet_node);
use ParvacTest   qw(last_run sql wait_until);
use Test::More;

# For each extension: a value made from id, indexes on it, how many of them support a parallel bulk
# delete, and a search that finds every row.
my %extensions = (
    postgis => {
        value   => 'ST_MakePoint(id % 37, id % 41)',
        indexes =>
          [ map( { "$_ (value) WITH (fillfactor = 10)" } qw(gist spgist) ), 'brin (value)' ],
        parallel => 2,
        search   => 'WHERE value && ST_MakeEnvelope(-50, -50, 50, 50)'
    },
    rum => {
        value    => q{to_tsvector('simple', 'every word' || id % 37)},
        indexes  => ['rum (value)'],
        parallel => 0,
        search   => q{WHERE value @@ to_tsquery('simple', 'every')}
    },
    vector => {
        value   => 'ARRAY[id % 37, id % 41]::vector(2)',
        indexes =>
          [ 'hnsw (value vector_l2_ops)', 'ivfflat (value vector_l2_ops) WITH (lists = 4)' ],
        parallel => 2,
        search   => q{ORDER BY value <-> '[0,0]'}
    },
);

my $node = start_puppet_node(
    'indexes',
    'jit = off',
    'min_parallel_index_scan_size = 5',
    'hnsw.ef_search = 1000',
    'ivfflat.probes = 4'
);

# Makes a table with every third row dead, and returns the names of the extension's indexes. The
# empty puppet is too small for a worker, so it is where the leader begins.
sub create_table_for {
    my ( $table, $extension ) = @_;
    my @indexes = @{ $extension->{indexes} };
    my @names   = map { "${table}_$_" } keys @indexes;
    my $rows    = "SELECT id, $extension->{value} AS value FROM generate_series(1, 600) id";
    sql(
        $node,
        join q{;},
        "CREATE TABLE $table WITH (autovacuum_enabled = off) AS $rows WITH NO DATA",
        "ANALYZE $table",
        "CREATE INDEX ON $table USING puppet (id) WHERE false",
        "INSERT INTO $table $rows",
        ("CREATE INDEX ON $table (id) WITH (fillfactor = 10)") x 2,
        ( map { "CREATE INDEX $names[$_] ON $table USING $indexes[$_]" } keys @indexes ),
        "DELETE FROM $table WHERE id % 3 = 0"
    );
    return @names;
}

# Holds the leader back until workers have done the two B-trees and all that they may of the rest.
sub vacuum_in_workers {
    my ( $kind, $table, $extension ) = @_;
    my $count = 2 + $extension->{parallel};
    arm( $node, "$table.bulkdelete.leader.hold" );
    my $log = run_vacuum(
        $node, $kind, $table,
        sub {
            wait_until( $node,
                "SELECT count(*) >= $count FROM parvac.index_progress WHERE state = 'done'" );
            disarm( $node, "$table.bulkdelete.leader.hold" );
        }
    );
    unlike( $log, qr/WARNING|ERROR/, "$table: no complaint" );
    return is( last_run( $node, $table, 'outcome, workers_launched > 0' ),
        'completed|t', "$table: completed, with workers" );
}

# The freed slots get rows that no index holds, so a stale entry finds a row that it should not.
# A BRIN index has no entries for rows, and rechecks them all.
sub finds_the_live_rows {
    my ( $table, $extension, $index, @others ) = @_;
    my $drops  = join q{}, map { "DROP INDEX $_;" } @others;
    my $search = "SELECT count(*), sum(id) FROM (SELECT id FROM $table $extension->{search}) found";
    my $output = sql( $node, <<"SQL" );
BEGIN;
$drops
INSERT INTO $table SELECT 0, NULL FROM generate_series(1, 600);
SET LOCAL enable_seqscan = off;
EXPLAIN $search;
$search;
ROLLBACK;
SQL
    return like( $output, qr/\b$index\b .* ^400[|]120000\z/msx, "$index finds the live rows" );
}

for my $name ( sort keys %extensions ) {
    subtest $name => sub {
        plan skip_all => "the server has no extension $name"
          if !sql( $node, "SELECT count(*) FROM pg_available_extensions WHERE name = '$name'" );
        sql( $node, "CREATE EXTENSION $name" );

        for my $kind (qw(manual automatic)) {
            my $table   = "${kind}_$name";
            my @indexes = create_table_for( $table, $extensions{$name} );
            vacuum_in_workers( $kind, $table, $extensions{$name} );
            for my $index (@indexes) {
                finds_the_live_rows( $table, $extensions{$name}, $index,
                    grep { $_ ne $index } @indexes );
            }
        }
    };
}

done_testing();
