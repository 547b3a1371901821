# The same random tables, writes and VACUUM options give the same result on a stock server and under
# parvac: the same rows in the same places, the same report, and the same statistics.
#
# PARVAC_SEED seeds the choices, and PARVAC_DIFFERENTIAL_TABLES sets their number.
# Versions: 15 17 18
use strict;
use warnings;

use ParvacTest qw(new_node start_node sql major_version);
use Shapes     qw(load_shapes all_kinds kinds pick random_seed least_memory);
use Test::More;

my $TABLES = $ENV{PARVAC_DIFFERENTIAL_TABLES} // 10;
my $ROUNDS = 4;

# A page that the checkpointer has pinned is one that a vacuum skips.
my @conf = ( 'checkpoint_timeout = 1d', 'max_wal_size = 100GB' );

# From 17, the server's own parallel vacuum needs more memory than its serial one, and more passes.
my $stock = new_node(
    'stock', @conf,
    q{shared_preload_libraries = ''},
    'max_parallel_maintenance_workers = 0'
);
$stock->start;
my $parvac = start_node( 'parvac', @conf );
load_shapes($_) for $stock, $parvac;

my @kinds        = all_kinds($stock);
my $version      = major_version($stock);
my $least_memory = least_memory($stock);
note 'seed ', random_seed();

sub random_table {
    my ($table)     = @_;
    my $indexes     = kinds( map { pick(@kinds) } 1 .. pick( 0, 1, 2, 3, 5, 5, 8, 8 ) );
    my $rows        = pick( 0,   50,  2000, 2000, 6000, 6000 );
    my $persistence = pick( q{}, q{}, 'UNLOGGED' );
    my $fillfactor  = pick( 10,  70,  100, 100 );
    return
"CALL create_shape('$table', $indexes, $rows, '$persistence', 'WITH (fillfactor = $fillfactor)');"
      . pick( q{}, q{}, "CALL add_toasted_column('$table');" );
}

# From a few rows, for which the server bypasses the indexes, to all.
sub random_write {
    my ($table) = @_;
    my $salt    = int rand 1e9;
    my $some    = pick(
        "scatter(id, $salt) < " . pick( 1, 20, 100, 190 ),
        "scatter(id, $salt) = 0 AND id % 10 = 0",
        'n / 50 = ' . pick( 0 .. 3 ),
        "id > (SELECT avg(id) FROM $table)",
    );
    return pick(
        "DELETE FROM $table WHERE $some;",
        "UPDATE $table SET n = scatter(id, -$salt) WHERE $some;",
        "UPDATE $table SET note = $salt WHERE $some;",
        "BEGIN; CALL add_rows('$table', 500); ROLLBACK;",
        "CALL add_rows('$table', 1000);",
        "CALL churn('$table');",
    );
}

sub random_vacuum {
    my ($table) = @_;
    my @options = (
        'VERBOSE',
        'INDEX_CLEANUP ' . pick(qw(auto auto auto on on off)),
        map( { "PARALLEL $_" } grep { defined } pick( undef, 0, 1, 2, 4, 16 ) ),
        grep { rand() < 0.2 } qw(FREEZE ANALYZE DISABLE_PAGE_SKIPPING SKIP_LOCKED),
        'TRUNCATE off',
        'PROCESS_TOAST off',
        $version >= 16 ? 'BUFFER_USAGE_LIMIT 128' : ()
    );
    return
        'SET maintenance_work_mem = '
      . pick( $least_memory, 65_536 ) . ';'
      . 'SET min_parallel_index_scan_size = '
      . pick( 0, 0, 8 ) . ';'
      . 'SET vacuum_cost_delay = '
      . pick( 0, 0, 0.1 ) . ';'
      . "VACUUM (@{[ join ', ', @options ]}) $table;";
}

# GiST and SP-GiST break ties at random when they insert, so their page counts are left out.
sub outcome {
    my ( $node, $table, $commands ) = @_;
    $node->psql(
        'postgres',
        <<"SQL", stdout => \my $state, stderr => \my $report, on_error_die => 1 );
$commands
SELECT count(*), md5(string_agg((ctid, t)::text, '' ORDER BY ctid)) FROM $table t;
SELECT CASE WHEN relname !~ '^pg_toast' THEN relname END, relkind, reltuples, relallvisible,
       CASE WHEN relname !~ 'gist' THEN relpages END, relhasindex,
       CASE WHEN relkind <> 'i' THEN age(relfrozenxid) END
FROM pg_class
WHERE oid IN (SELECT heaps('$table')
              UNION SELECT indexrelid FROM pg_index WHERE indrelid IN (SELECT heaps('$table')))
ORDER BY 1, 2;
SQL
    my @lines =
      $report =~ /(index scans: \d+|^(?:pages:|tuples:|index scan |index "(?![^"]*gist)).*)/gm;
    s/pg_toast_\d+/pg_toast/ for @lines;
    return [ @lines, split /\n/, $state ];
}

my $tuples_removed = 0;
for my $table ( map { "t$_" } 1 .. $TABLES ) {
    my $commands = random_table($table);
    for my $round ( 1 .. $ROUNDS ) {
        $commands .= join "\n", q{}, ( map { random_write($table) } 0 .. rand 3 ),
          random_vacuum($table);
        my $expected = outcome( $stock, $table, $commands );
        is_deeply( outcome( $parvac, $table, $commands ), $expected, "$table, round $round" )
          or diag $commands;
        $tuples_removed += $_ for map { /^tuples: (\d+) removed/ } @{$expected};
        $commands = q{};
    }

    # On both, to keep their sequences and transaction IDs in step.
    sql( $_, "CALL refill('$table')" ) for $stock, $parvac;
    is( sql( $parvac, "SELECT index_problems('$table')" ), q{}, "$table has sound indexes" );
}

cmp_ok( $tuples_removed, '>', 0, 'the reports that were compared count removed tuples' );
cmp_ok( sql( $parvac, 'SELECT sum(workers_launched) FROM parvac.totals' ),
    '>', 0, 'workers took part' );

done_testing();
