# parvac shares the server's hooks with pg_stat_statements and auto_explain, in either order.
# Versions: any
use strict;
use warnings;

use ParvacFaults qw(log_of run_vacuum start_puppet_node);
use ParvacTest   qw(create_bloated_table indexes_are_sound last_run sql);
use Test::More;

my $node = start_puppet_node('extensions');
sql( $node, 'CREATE EXTENSION pg_stat_statements' );

my %libraries = (
    before => 'parvac, pg_stat_statements, auto_explain',
    after  => 'auto_explain, pg_stat_statements, parvac'
);
for my $order ( sort keys %libraries ) {
    $node->append_conf( 'postgresql.conf', "shared_preload_libraries = '$libraries{$order}'" );
    $node->restart;
    sql( $node, 'SELECT pg_stat_statements_reset()' );

    for my $kind (qw(manual automatic)) {
        my $table = "${kind}_$order";
        create_bloated_table( $node, $table );
        run_vacuum( $node, $kind, $table );
        is( last_run( $node, $table, 'outcome, workers_launched > 0' ),
            'completed|t', "$table: completed, with workers" );
        indexes_are_sound( $node, $table, "$table: the indexes are sound" );
    }

    is( sql( $node, <<"SQL" ), '1|t', "$order: pg_stat_statements has the VACUUM and its pages" );
SELECT calls, shared_blks_hit + shared_blks_read > pg_indexes_size('manual_$order') / 8192
FROM pg_stat_statements WHERE query = 'VACUUM (PARALLEL 2) manual_$order'
SQL

    my $log = log_of(
        $node,
        sub {
            sql( $node, <<"SQL" );
SET auto_explain.log_min_duration = 0;
CREATE TABLE copy_$order WITH (parvac.cost_weight = 3) AS SELECT * FROM manual_$order;
ALTER TABLE copy_$order SET (autovacuum_parallel_workers = 1);
SQL
        }
    );
    like( $log, qr/Seq\ Scan\ on\ manual_$order/x, "$order: auto_explain logs a plan" );
    is(
        sql( $node, "SELECT relation, autovacuum_parallel_workers, cost_weight FROM parvac.table_options WHERE relation = 'copy_$order'::regclass" ),
        "copy_$order|1|3",
        "$order: table options are stored"
    );
    is( sql( $node, <<"SQL" ), '1,1', "$order: pg_stat_statements counts each of their commands" );
SELECT string_agg(calls::text, ',') FROM pg_stat_statements
WHERE query ~ '^(CREATE|ALTER) TABLE copy_$order'
SQL
}

done_testing();
