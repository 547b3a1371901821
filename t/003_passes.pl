# Several index passes, each against its own dead rows, and what can happen during one.
# Versions: 15 17 18
use strict;
use warnings;

use GinSpy     qw(spy_on_gin hold_gin);
use ParvacTest qw(
  sql wait_until major_version create_bloated_table last_run start_sql finish_sql
  indexes_are_sound
);
use Shapes        qw(least_memory);
use VacuumControl qw(
  start_controlled_node create_slow_table hold_indexes release leader_of wait_for_processes
  start_held finish_held
);
use Test::More;

my $node         = start_controlled_node('passes');
my $least_memory = least_memory($node);

subtest 'the least memory' => sub {

    # 1 MB holds 174,760 dead rows on 15 and 16. From 17 on it would hold a table of 200 MB, but
    # the setting goes down to 64 kB.
    create_bloated_table(
        $node, 'big',
        rows    => major_version($node) < 17 ? 270_000 : 150_000,
        indexes => 3
    );
    sql( $node, 'DELETE FROM big WHERE id % 3 = 1' );
    my $live = sql( $node, 'SELECT count(*) FROM big' );
    my $vacuum = start_held( $node, 'big',
        commands => [ "SET maintenance_work_mem = $least_memory", 'VACUUM (PARALLEL 2) big' ] );

    # Every process rebuilds these relcache entries when it next takes a lock.
    sql( $node, 'GRANT SELECT ON big TO PUBLIC' );
    sql( $node, "ALTER INDEX big_c$_ SET (fillfactor = 80)" ) for 1 .. 3;
    is( ( finish_held( $node, $vacuum ) )[1], q{}, 'invalidations during a pass raise nothing' );

    my ( $passes, $launched ) = split /[|]/,
      last_run( $node, 'big', 'index_passes, workers_launched' );
    cmp_ok( $passes, '>=', 2, 'memory forces several passes' );
    is( $launched, 2 * $passes, 'each has its workers, after the invalidations too' );
    is(
        sql(
            $node,
q{SELECT DISTINCT tuples_removed FROM parvac.index_history WHERE relid = 'big'::regclass}
        ),
        2 * $live,
        'every index loses every dead row, summed over the passes'
    );
    is( sql( $node, q{SELECT DISTINCT reltuples FROM pg_class WHERE relname ~ '^big'} ),
        $live, 'the server gets the statistics of the last pass' );
    indexes_are_sound( $node, 'big', 'the indexes are sound' );
};

# Rows that are added and rolled back during one pass are dead in the next.
subtest 'entries that reach a pending list between passes' => sub {
    my $rows = major_version($node) < 17 ? 200_000 : 150_000;
    sql( $node, <<"SQL" );
CREATE TABLE pending WITH (fillfactor = 80, autovacuum_enabled = off) AS
    SELECT id, ARRAY[0] AS tags FROM generate_series(1, $rows) id;
DELETE FROM pending WHERE id % 10 > 0 AND id < $rows - 1000;
CREATE INDEX pending_gin ON pending USING gin (tags);
CREATE INDEX pending_btree ON pending (id);
SQL
    my $last_rows = "WHERE id > $rows - 10";
    my $vacuum    = start_held(
        $node, 'pending',
        processes => 1,
        commands  => [ "SET maintenance_work_mem = $least_memory", 'VACUUM (PARALLEL 0) pending' ]
    );
    sql( $node, "BEGIN; UPDATE pending SET tags = '{1}' $last_rows; ROLLBACK" );
    finish_held( $node, $vacuum );
    cmp_ok( last_run( $node, 'pending', 'index_passes' ), '>=', 2, 'there were several passes' );
    is( sql( $node, <<"SQL" ), 0, 'no entry is left to match the rows that reuse the slots' );
UPDATE pending SET tags = '{2}' $last_rows;
SET enable_seqscan = off;
SELECT count(id) FROM pending WHERE tags && '{1}';
SQL
};

subtest 'one session, one table, one count of dead rows, twice' => sub {
    create_slow_table( $node, 'again' );
    my $vacuum = 'VACUUM (PARALLEL 2) again';
    sql( $node, "$vacuum; DELETE FROM again WHERE id % 3 = 1; $vacuum" );
    is( last_run( $node, 'again', 'workers_launched' ), 2, 'workers ran' );
    indexes_are_sound( $node, 'again', 'nothing of the first pass stands in for the second' );
};

subtest 'indexes_processed' => sub {
    plan skip_all => 'the column came with 17' if major_version($node) < 17;

    # The server calls the second index itself, just after it has counted the first as processed.
    spy_on_gin( $node, 'serial_gin_spy' );
    create_slow_table( $node, 'counted', indexes => 1 );
    sql( $node, <<'SQL' );
CREATE INDEX counted_gin ON counted USING gin ((ARRAY[c1]));
CREATE INDEX counted_third ON counted (id);
CREATE INDEX counted_fourth ON counted (id);
CREATE INDEX counted_fifth ON counted (id);
SQL
    my @holds  = ( hold_indexes( $node, 'counted_fifth' ), hold_gin($node) );
    my $job    = start_sql( $node, 'VACUUM (PARALLEL 2) counted' );
    my $leader = leader_of( $node, 'counted' );
    my $count  = 'SELECT indexes_processed FROM pg_stat_progress_vacuum';

    wait_until( $node, q{SELECT count(*) = 3 FROM parvac.index_progress WHERE state = 'done'} );
    release( $node, $holds[0] );
    wait_for_processes( $node, $leader, 1, 'advisory' );
    is( sql( $node, $count ), 4, 'it does not run backwards after the pass' );
    release( $node, $holds[1] );
    finish_sql($job);
    cmp_ok( last_run( $node, 'counted', 'workers_launched' ), '>=', 2, 'workers ran' );
};

done_testing();
