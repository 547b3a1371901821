# Catalogs keep their indexes to the server, and temporary tables get no workers.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(sql set_conf last_run start_sql finish_sql);
use VacuumControl qw(start_controlled_node create_slow_table start_held finish_held);
use VacuumCost    qw(now pages_touched took_at_least);
use Test::More;

my $node = start_controlled_node( 'special', 'autovacuum = off' );

subtest 'catalogs' => sub {
    sql( $node, <<'SQL' );
DO $$ BEGIN
    FOR n IN 1..200 LOOP
        EXECUTE format('CREATE TABLE brief%s (a int, b int, c int); DROP TABLE brief%s', n, n);
    END LOOP;
END $$;
SQL
    my ( undef, $report ) =
      finish_sql( start_sql( $node, 'VACUUM (VERBOSE, PARALLEL 2) pg_class' ) );
    like( $report, qr/index scans: 1/, 'a catalog has its indexes vacuumed' );
    like( $report, qr/launched 2 parallel vacuum workers/, "with no limit, by the server's workers" );

    create_slow_table( $node, 'before_catalog' );
    my $vacuum = start_held( $node, 'before_catalog',
        commands => ['VACUUM (PARALLEL 2) before_catalog, pg_type'] );
    set_conf( $node, 'parvac.max_cost_rate' => 500 );
    finish_held( $node, $vacuum );
    is( last_run( $node, 'pg_type', 'workers_launched, delay_ms > 0' ),
        '0|t', 'a ceiling that comes during the statement holds for its catalogs' );

    my $start = now();
    ( undef, $report ) =
      finish_sql( start_sql( $node, 'VACUUM (VERBOSE, PARALLEL 2) pg_attribute' ) );
    took_at_least( now() - $start, pages_touched($report), 500, 'it pays the ledger' );
    set_conf( $node, 'parvac.max_cost_rate' => undef );

    sql( $node, 'VACUUM (PARALLEL 2)' );
    is( sql( $node, <<'SQL' ), 't', 'after a vacuum of the whole database, all indexes are sound' );
SELECT count(bt_index_check(indexrelid, true)) > 100 FROM pg_index
SQL
};

subtest 'temporary tables' => sub {
    my ( $output, $messages ) = finish_sql(
        start_sql( $node, <<'SQL', 'VACUUM (PARALLEL 2) scratch', 'VACUUM scratch', <<'SQL' ) );
CREATE TEMPORARY TABLE scratch (a int PRIMARY KEY, b int UNIQUE, c int UNIQUE);
INSERT INTO scratch SELECT n, n, n FROM generate_series(1, 3000) n;
DELETE FROM scratch WHERE a % 3 = 0;
SQL
SELECT string_agg(tuples_removed::text, ' ') FROM parvac.index_history
WHERE relid = 'scratch'::regclass AND tuples_removed > 0
UNION ALL
SELECT DISTINCT serial_reason FROM parvac.history WHERE relid = 'scratch'::regclass
SQL
    is( $output, "1000 1000 1000\ntemporary table", 'the leader vacuums every index' );
    is(
        $messages,
        qq{WARNING:  disabling parallel option of vacuum on "scratch"}
          . " --- cannot vacuum temporary tables in parallel\n",
        "only a request for workers gets the server's warning"
    );
};

subtest 'a table that has lost its schema' => sub {
    my $table = sql( $node, <<'SQL' );
CREATE SCHEMA lost;
CREATE TABLE lost.orphan (a int PRIMARY KEY, b int UNIQUE);
INSERT INTO lost.orphan SELECT n, n FROM generate_series(1, 3000) n;
DELETE FROM lost.orphan WHERE a % 3 = 0;
SELECT 'lost.orphan'::regclass::oid;
DELETE FROM pg_namespace WHERE nspname = 'lost';
VACUUM (PARALLEL 1);
SQL
    is( last_run( $node, $table, 'outcome, workers_launched' ), 'completed|1', 'it is vacuumed' );
};

done_testing();
