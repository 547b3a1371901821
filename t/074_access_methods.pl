# Indexes whose vacuum does what parallel mode forbids. Stock autovacuum copes with them all.
# Versions: 15 18
use strict;
use warnings;

use ParvacFaults qw(all_indexes_are_clean odd_methods_sql run_vacuum start_puppet_node);
use ParvacTest   qw(create_bloated_table indexes_are_sound last_run major_version sql);
use Test::More;

my $node = start_puppet_node('methods');
sql( $node, odd_methods_sql(qw(xid_parallel xid_serial large_result)) );

# The B-trees come before and after the odd indexes in the order that the server calls them.
sub create_table_with {
    my ( $table, $rows, @methods ) = @_;
    create_bloated_table( $node, $table, rows => $rows, indexes => 3 );
    sql(
        $node,
        join q{;},
        ( map { "CREATE INDEX ON $table USING $_ (id)" } @methods ),
        "DROP INDEX ${table}_c3",
        "CREATE INDEX ${table}_c3 ON $table (c3)",
        "DELETE FROM $table WHERE id % 10 < 8"
    );
    return;
}

sub completes_with_workers {
    my ( $kind, $table ) = @_;
    my $log = run_vacuum( $node, $kind, $table );
    is( last_run( $node, $table, 'outcome, workers_launched > 0' ),
        'completed|t', "$table: completed, with workers" );
    unlike( $log, qr/WARNING|ERROR/x, "$table: without complaint" );
    return $log;
}

# An exception block starts a subtransaction, and SET is never allowed in parallel mode.
sql( $node, <<'SQL' );
CREATE FUNCTION unsafe(value int) RETURNS int IMMUTABLE PARALLEL UNSAFE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('application_name', 'summarizing', true);
    RETURN value / (value % 2);
EXCEPTION WHEN division_by_zero THEN
    RETURN value;
END $$
SQL

for my $kind (qw(manual automatic)) {
    my $table = "${kind}_opted_out";
    create_table_with( $table, 3000, qw(xid_serial large_result) );
    like(
        completes_with_workers( $kind, $table ),
        qr/large_result counted 1 bulk deletes/,
        "$table: the larger result reached the cleanup whole"
    );
    all_indexes_are_clean( $node, $table, $table );

    $table = "${kind}_xid";
    create_table_with( $table, 3000, 'xid_parallel' );
    like(
        run_vacuum( $node, $kind, $table ),
        qr/WARNING: .* cannot\ assign .* during\ a\ parallel\ operation/sx,
        "$table: parallel mode refuses a transaction ID"
    );
    is( last_run( $node, $table, 'outcome' ), 'completed', "$table: yet the run completes" );
    all_indexes_are_clean( $node, $table, $table );

    $table = "${kind}_brin";
    create_bloated_table( $node, $table, rows => 3000 );
    sql( $node, <<"SQL" );
CREATE INDEX ${table}_expression ON $table USING brin (unsafe(id)) WITH (pages_per_range = 1);
CREATE INDEX ${table}_predicate ON $table USING brin (id) WITH (pages_per_range = 1)
    WHERE unsafe(id) > 0;
INSERT INTO $table SELECT id, id, id, id, id FROM generate_series(3001, 5000) id;
SQL
    completes_with_workers( $kind, $table );
    is( sql( $node, "SELECT brin_summarize_new_values('${table}_$_')" ),
        0, "$table: every new range of the index with a PL/pgSQL $_ was summarized" )
      for qw(expression predicate);
    indexes_are_sound( $node, $table, "$table: the B-trees are sound" );
}

# The server evaluates a BRIN expression only to summarize a range, and as the table's owner.
create_bloated_table( $node, 'unevaluated', rows => 3000 );
sql( $node, <<'SQL' );
CREATE FUNCTION offset_by() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
CREATE INDEX ON unevaluated USING brin ((id + offset_by()));
CREATE OR REPLACE FUNCTION offset_by() RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'evaluated'; END $$;
SQL
is( sql( $node, q{SELECT count(*) FROM parvac.explain('unevaluated')} ),
    5, "explain() runs none of the owner's functions" );
completes_with_workers( 'manual', 'unevaluated' );

# The least memory that the server takes, and enough dead rows to fill it more than once.
my ( $memory, $rows ) = major_version($node) >= 17 ? ( '64kB', 150_000 ) : ( '1MB', 210_000 );
create_table_with( 'passes', $rows, qw(xid_serial large_result) );
sql( $node, "ALTER DATABASE postgres SET maintenance_work_mem = '$memory'" );
my ($counted) = completes_with_workers( 'manual', 'passes' ) =~ /large_result counted (\d+)/;
cmp_ok( $counted, '>', 1, 'passes: the larger result is handed from pass to pass' );
is( last_run( $node, 'passes', 'index_passes' ), $counted, 'passes: and is used once in each' );
all_indexes_are_clean( $node, 'passes', 'passes' );

done_testing();
