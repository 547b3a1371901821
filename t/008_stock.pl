# Where parvac stays out, the server vacuums as it would without it.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(sql set_conf last_run start_sql finish_sql indexes_are_sound);
use VacuumControl qw(
  start_controlled_node create_slow_table load_function make_due hold_indexes release leader_of
  processes_of wait_for_processes start_held finish_held
);
use VacuumCost qw(autovacuum_report);
use Test::More;

# At this ceiling, a vacuum that parvac throttled would never end.
my $node = start_controlled_node( 'stock', 'parvac.enabled = off', 'parvac.max_cost_rate = 1' );

sub check_stock {
    my ($prefix) = @_;
    create_slow_table( $node, "${prefix}_$_" ) for qw(manual automatic);

    my ( undef, $report ) = finish_sql(
        start_sql(
            $node,
            'SET vacuum_cost_delay = 0.01',
            "VACUUM (VERBOSE, ANALYZE, PARALLEL 2) ${prefix}_manual"
        )
    );
    like(
        $report,
        qr/launched 2 parallel vacuum workers for index vacuuming/,
        "VACUUM (PARALLEL) is the server's own"
    );
    unlike( $report, qr/parallel workers:/, 'parvac adds no message' );

    my $hold = hold_indexes( $node, map { "${prefix}_automatic_c$_" } 1 .. 3 );
    make_due( $node, "${prefix}_automatic" );
    my $leader = leader_of( $node, "${prefix}_automatic" );
    wait_for_processes( $node, $leader, 1, 'BufferPin' );
    is( sql( $node, 'SELECT count(*) ' . processes_of($leader) ), 1, 'autovacuum has no workers' );
    release( $node, $hold );
    like( autovacuum_report( $node, "${prefix}_automatic" ), qr/1200 removed/, 'it completes' );
    return;
}

subtest 'parvac.enabled = off' => sub {
    check_stock('disabled');
    is( sql( $node, 'SELECT count(*) FROM parvac.history' ), 0, 'nothing is recorded' );

    create_slow_table( $node, $_ ) for qw(first second);
    set_conf( $node, 'parvac.enabled' => 'on', 'parvac.max_cost_rate' => 0 );
    my $vacuum =
      start_held( $node, 'first', commands => ['VACUUM (PARALLEL 2) first, second'] );
    set_conf( $node, 'parvac.enabled' => 'off' );
    finish_held( $node, $vacuum );
    is( sql( $node, 'SELECT relid::regclass, outcome FROM parvac.history' ),
        'first|completed', 'turning it off takes effect from the next table on' );
    indexes_are_sound( $node, 'first', 'the table at hand has sound indexes' );
    set_conf( $node, 'parvac.enabled' => 'on' );
};

subtest 'another table access method' => sub {
    load_function( $node, 'copied_heap', 'copied_heap(internal) RETURNS table_am_handler' );
    my ( undef, $report ) =
      finish_sql( start_sql( $node, <<'SQL', 'VACUUM (VERBOSE, PARALLEL 1) borrowed' ) );
CREATE ACCESS METHOD copied_heap TYPE TABLE HANDLER copied_heap;
CREATE TABLE borrowed (a int PRIMARY KEY, b int UNIQUE) USING copied_heap;
INSERT INTO borrowed SELECT n, n FROM generate_series(1, 1000) n;
DELETE FROM borrowed WHERE a % 2 = 0;
SQL
    like( $report, qr/launched 1 parallel vacuum worker/, "its vacuum is the server's own" );
    is( last_run( $node, 'borrowed', 'outcome' ), q{}, 'and is not recorded' );
};

subtest 'not preloaded' => sub {
    $node->append_conf( 'postgresql.conf',
        "shared_preload_libraries = ''\nsession_preload_libraries = 'parvac'" );
    set_conf( $node, 'parvac.max_cost_rate' => 1 );
    $node->restart;
    check_stock('unloaded');

    is(
        sql(
            $node, q{DROP EXTENSION parvac; LOAD 'parvac'; CREATE EXTENSION parvac;
            SELECT count(*) FROM parvac.status WHERE NOT active AND detail ~ 'shared_preload_libraries'}
        ),
        3,
        'the extension installs, and parvac.status says what is missing'
    );
    for my $query (
        ( map { "TABLE parvac.$_" } qw(activity index_progress history index_history totals) ),
        map { "SELECT parvac.$_" } 'set_cost_rate(1, 1)',
        'reset_history()', q{explain('first')}
      )
    {
        like(
            ( finish_sql( start_sql( $node, '\set VERBOSITY verbose', $query ) ) )[1],
            qr/ERROR: +55000:.*HINT: .*shared_preload_libraries/s,
            "$query says so too"
        );
    }
};

done_testing();
