# A vacuum of a GIN index ends under steady inserts, and no limit of parvac's own slows the flush of
# the pending list. Minor releases differ in when they flush, which no check here depends on.
# Versions: 15 17 18
use strict;
use warnings;

use GinSpy     qw(spy_on_gin hold_gin gin_calls);
use ParvacTest qw(sql wait_until set_conf major_version last_run start_sql finish_sql);
use Shapes     qw(least_memory);
use VacuumControl qw(
  start_controlled_node make_due await_autovacuums release wait_for wait_for_processes set_rate
  log_position
);
use Test::More;

my $node = start_controlled_node( 'pending_list', 'gin_pending_list_limit = 64MB' );
spy_on_gin( $node, 'gin_spy' );

sub insert_sql {
    my ( $table, $rows ) = @_;
    return "INSERT INTO $table SELECT id, ARRAY(SELECT id * 20 + generate_series(1, 20))"
      . " FROM generate_series(1, $rows) id";
}

sub gin_indexes_sql {
    my ($table) = @_;
    return join q{}, map { "CREATE INDEX ${table}_$_ ON $table USING gin (tags);" } 1, 2;
}

subtest 'an autovacuum of several passes under steady inserts' => sub {
    my $rows = major_version($node) < 17 ? 180_000 : 150_000;
    sql( $node, <<"SQL" . gin_indexes_sql('busy') );
CREATE UNLOGGED TABLE busy WITH (autovacuum_enabled = off, autovacuum_parallel_workers = 2) AS
    SELECT id, ARRAY[0] AS tags FROM generate_series(1, $rows) id;
DELETE FROM busy WHERE id % 100 > 0;
CREATE INDEX ON busy (id);
SQL
    set_conf( $node, autovacuum_work_mem => least_memory($node) );

    # These rows come several times as fast as the budget lets a vacuum flush them.
    my $insert = insert_sql( 'busy', 1 );
    my $writer = start_sql( $node,
        "DO \$\$ BEGIN LOOP $insert; COMMIT; PERFORM pg_sleep(0.002); END LOOP; END \$\$" );
    wait_until( $node, 'SELECT count(*) > 0 FROM busy WHERE tags[1] > 0' );

    my $position = log_position($node);
    my $mark =
      make_due( $node, 'busy', 'autovacuum_vacuum_cost_delay = 1', 'autovacuum_vacuum_cost_limit = 50' );
    await_autovacuums( $node, $mark, 'busy' );
    sql( $node, q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query LIKE 'DO %'} );
    like( ( finish_sql($writer) )[1], qr/canceling statement/, 'the inserts went on throughout' );

    my ( $outcome, $passes, $launched ) = split /[|]/, sql( $node, <<'SQL' );
SELECT outcome, index_passes, workers_launched FROM parvac.history ORDER BY run_id LIMIT 1
SQL
    is( $outcome, 'completed', 'it ends' );
    cmp_ok( $passes,   '>=', 2,       'after several passes' );
    cmp_ok( $launched, '>=', $passes, 'each with a worker' );

    # Only the autovacuum worker stops at the list's present end. Every release flushes once in a
    # call without statistics, so that parvac need not flush as well.
    my @calls = gin_calls( $node, $position, 'bulkdelete' );
    cmp_ok( scalar @calls, '>=', 2 * $passes, 'both GIN indexes are in each pass' );
    is_deeply(
        [ map { "$_->{process} $_->{stats}" } @calls ],
        [ ('leader null') x @calls ],
        'the leader makes each call, as a first one'
    );
};

sub create_unflushed_table {
    my ($table) = @_;
    sql( $node,
            "CREATE TABLE $table (id int, tags int[]) WITH (autovacuum_enabled = off);"
          . gin_indexes_sql($table)
          . insert_sql( $table, 500 )
          . "; DELETE FROM $table WHERE id % 3 = 0" );
    return;
}

# Waits until so many processes stand before a GIN index, and returns their leader.
sub wait_before_gin {
    my ($count) = @_;
    my $query = 'SELECT min(coalesce(leader_pid, pid)) FROM pg_stat_activity'
      . " WHERE wait_event = 'advisory' HAVING count(*) = $count";
    return wait_for( 'a vacuum before GIN', sub { sql( $node, $query ) } );
}

# The processes are to sleep for hours, but only once their lists are empty and unlocked.
sub pays_afterwards {
    my ( $leader, @indexes ) = @_;
    my $spent = "SELECT cost_spent FROM parvac.activity WHERE pid = $leader"
      . " UNION ALL SELECT cost_spent FROM parvac.analyze_activity WHERE pid = $leader";

    # Each of the 10,000 keys touches a page.
    wait_until( $node, "SELECT ($spent) > 10000 * " . @indexes );
    wait_until( $node, q{SELECT count(*) = 0 FROM pg_locks WHERE locktype = 'page'} );
    wait_for_processes( $node, $leader, scalar @indexes, 'VacuumDelay' );
    is( sql( $node, "SELECT gin_clean_pending_list('$_')" ), 0, "$_ is flushed before the sleep" )
      for @indexes;
    return;
}

for (
    [ 'ceiling',   0, 0 ],
    [ 'workers',   1, 0 ],
    [ 'own_rate',  0, 0 ],
    [ 'throttled', 0, 0.02 ]
  )
{
    my ( $table, $workers, $delay ) = @{$_};
    create_unflushed_table($table);
    my $gate = hold_gin($node);
    my $job =
      start_sql( $node, "SET vacuum_cost_delay = $delay", "VACUUM (PARALLEL $workers) $table" );
    my $vacuum = { pid => wait_before_gin( $workers + 1 ) };
    $table eq 'own_rate'
      ? set_rate( $node, $vacuum, 0.01 )
      : set_conf( $node, 'parvac.max_cost_rate' => 0.01 );
    wait_until( $node, 'SELECT cost_rate < 1 FROM parvac.activity' );
    release( $node, $gate );
    pays_afterwards( $vacuum->{pid}, map { "${table}_$_" } 1 .. $workers + 1 );

    set_rate( $node, $vacuum, 'NULL' );
    set_conf( $node, 'parvac.max_cost_rate' => 0 );
    finish_sql($job);
    is( last_run( $node, $table, 'outcome' ), 'completed', "$table: the vacuum ends" );
}

subtest 'auto-analyze, which flushes too' => sub {
    create_unflushed_table('analyzed');
    sql( $node, 'DROP INDEX analyzed_2' );
    my $gate = hold_gin($node);
    sql( $node,
        'ALTER TABLE analyzed SET (autovacuum_enabled = on, autovacuum_analyze_threshold = 0)' );
    my $pid = wait_before_gin(1);
    set_rate( $node, { pid => $pid }, 0.01 );
    release( $node, $gate );
    pays_afterwards( $pid, 'analyzed_1' );
};

done_testing();
