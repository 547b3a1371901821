# An account forgives a table that costs less than one cost limit, as the server does. The ceiling
# counts it, and counts an ANALYZE of any size.
# Versions: 15 17
use strict;
use warnings;

use ParvacTest qw(sql wait_until set_conf last_run start_sql finish_sql);
use VacuumControl qw(
  start_controlled_node create_wide_table make_due await_autovacuums hold release wait_for
  wait_for_processes set_rate poll_is
);
use VacuumCost qw(now took_at_least);
use Test::More;

my $node = start_controlled_node( 'small_tables', 'log_autovacuum_min_duration = -1' );

# Each has so many live pages, and a dead row.
sub create_tables {
    my ( $prefix, $count, $pages ) = @_;
    my @tables = map { "$prefix$_" } 1 .. $count;
    sql( $node, join q{}, 'BEGIN;', ( map { <<"SQL" } @tables ), 'COMMIT' );
CREATE TABLE $_ WITH (fillfactor = 10, autovacuum_enabled = off) AS
    SELECT id, repeat('x', 450)::char(450) FROM generate_series(0, $pages) id;
DELETE FROM $_ WHERE id = 0;
SQL
    return @tables;
}

# Expressions over the runs of the tables with a prefix.
sub over_runs {
    my ( $prefix, $expressions ) = @_;
    return sql( $node,
        "SELECT $expressions FROM parvac.history WHERE relid::regclass::text ~ '^$prefix\\d'" );
}

subtest 'autovacuum' => sub {
    set_conf( $node, autovacuum_vacuum_cost_delay => 100, autovacuum_vacuum_cost_limit => 200 );
    my @tables = ( create_tables( 'tiny', 40, 20 ), create_tables( 'larger', 1, 700 ) );
    await_autovacuums( $node, make_due( $node, \@tables ), @tables );
    is( over_runs( 'tiny', 'count(*), sum(cost_spent) > 800, sum(delay_ms)' ),
        '40|t|0', 'small tables cost several limits together, and none sleeps' );
    my ( $elapsed_ms, $cost ) = split /[|]/, over_runs( 'larger', 'elapsed_ms, cost_spent' );
    took_at_least( $elapsed_ms / 1000, $cost - 400, 2000, 'a larger table pays' );
};

subtest 'one VACUUM of many tables' => sub {
    my $tables = join ', ', create_tables( 'listed', 30, 20 );
    my $start  = now();
    sql( $node, "SET vacuum_cost_delay = 100; SET vacuum_cost_limit = 200; VACUUM $tables" );
    took_at_least(
        now() - $start,
        over_runs( 'listed', 'sum(cost_spent) - 400' ),
        2000, 'their costs add up, as on stock'
    );
    is( last_run( $node, 'listed1', 'delay_ms' ), 0, 'from a first one that is free' );
};

subtest 'the ceiling' => sub {
    my @tables = create_tables( 'capped', 30, 20 );
    set_conf( $node, 'parvac.max_cost_rate' => 1500 );
    await_autovacuums( $node, make_due( $node, \@tables ), @tables );
    my ( $seconds, $cost ) = split /[|]/, over_runs( 'capped', <<'SQL' );
extract(epoch FROM max(started_at + elapsed_ms * interval '1 ms') - min(started_at)),
sum(cost_spent)
SQL
    took_at_least( $seconds, $cost, 1500, 'it counts the vacuums of small tables' );
};

for ( [ 10_000, 2 ], [ 10_000, 0 ], [ 1, 0 ] ) {
    my ( $limit, $delay ) = @{$_};
    my $prefix = "sampled_${limit}_${delay}_";
    my @tables = create_tables( $prefix, 10, 50 );
    set_conf(
        $node,
        autovacuum_vacuum_cost_limit => $limit,
        autovacuum_vacuum_cost_delay => $delay
    );
    sql( $node, join q{}, 'BEGIN;', ( map { <<"SQL" } @tables ), 'COMMIT' );
ALTER TABLE $_ SET (autovacuum_enabled = on, autovacuum_analyze_threshold = 0);
SQL
    my $analyzed = "FROM pg_stat_user_tables WHERE relname ~ '^$prefix'";
    wait_until( $node, "SELECT min(autoanalyze_count) > 0 $analyzed" );

    # A table counts as analyzed before it pays, and there may be a second worker.
    my $seconds = sql( $node,
        "SELECT extract(epoch FROM max(last_autoanalyze) - min(last_autoanalyze)) $analyzed" );
    took_at_least( $seconds, 8 * 50, 1500, "it counts auto-analyze at $limit units per $delay ms" );
}

sub analyzing_pid {
    return wait_for( 'an ANALYZE', sub { sql( $node, 'SELECT pid FROM parvac.analyze_activity' ) } );
}

wait_until( $node, 'SELECT count(*) = 0 FROM parvac.analyze_activity' );
set_conf( $node, 'parvac.max_cost_rate' => 0 );

subtest 'set_cost_rate on an ANALYZE with a delay' => sub {
    create_wide_table( $node, 'slow', 2000 );
    my $job = start_sql( $node, 'SET vacuum_cost_delay = 100', 'SET vacuum_cost_limit = 1',
        'ANALYZE slow' );
    my $analysis = { pid => analyzing_pid() };
    my $unread =
      sql( $node, 'SELECT 2000 - sample_blks_scanned - 100 FROM pg_stat_progress_analyze' );
    my $start = now();
    set_rate( $node, $analysis, 4000 );
    is( ( finish_sql($job) )[1], q{}, 'it ends, which at its own rate takes minutes' );
    took_at_least( now() - $start, $unread, 4000, 'and keeps to the new rate' );
};

subtest 'set_cost_rate on an ANALYZE without one' => sub {
    create_wide_table( $node, 'gated', 10 );
    sql( $node, <<'SQL' );
CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN $1; END';
CREATE INDEX ON gated (gate(id));
SQL
    my $gate = hold( $node, 'SELECT pg_advisory_xact_lock(1)' );
    my $job  = start_sql( $node, 'ANALYZE gated' );
    my $pid  = analyzing_pid();
    wait_for_processes( $node, $pid, 1, 'advisory' );
    set_rate( $node, { pid => $pid }, 0.001 );
    release( $node, $gate );
    wait_for_processes( $node, $pid, 1, 'VacuumDelay' );
    is( sql( $node, 'SELECT cost_rate FROM parvac.analyze_activity' ), 0.001, 'it sleeps' );
    set_rate( $node, { pid => $pid }, 'NULL' );
    is( ( finish_sql($job) )[1], q{}, 'until the rate is taken away' );
};

done_testing();
