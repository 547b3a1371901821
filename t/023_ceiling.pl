# parvac.max_cost_rate holds over all vacuums, also those that the server never makes sleep.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(sql wait_until set_conf create_bloated_table last_run start_sql finish_sql);
use VacuumControl qw(
  start_controlled_node create_slow_table create_wide_table make_due leader_of wait_for_processes
  start_held wait_for_run poll_is
);
use VacuumCost qw(now pages_touched seconds_taken autovacuum_report took_at_least rest_keeps_to);
use Test::More;

my $node = start_controlled_node('ceiling');

subtest 'every kind of vacuum together' => sub {
    create_slow_table( $node, $_ ) for qw(automatic own_rate unthrottled throttled);
    my @vacuums = (
        start_held( $node, 'unthrottled', commands => ['VACUUM (PARALLEL 2) unthrottled'] ),
        start_held(
            $node, 'throttled',
            commands => [ 'SET vacuum_cost_delay = 1', 'VACUUM (PARALLEL 2) throttled' ]
        ),
        start_held( $node, 'automatic' ),
        start_held( $node, 'own_rate', options => ['autovacuum_vacuum_cost_delay = 1'] ),
    );
    set_conf( $node, 'parvac.max_cost_rate' => 1200 );
    poll_is( $node, 'SELECT DISTINCT round(cost_rate) FROM parvac.activity', 300, 'they share it' );
    rest_keeps_to( $node, 1200, 'twelve processes keep to it', @vacuums );
};

subtest 'cost below the limit' => sub {
    create_slow_table( $node, 'cheap' );
    my ( undef, $report ) = finish_sql(
        start_sql( $node, 'SET vacuum_cost_limit = 10000', 'VACUUM (VERBOSE, PARALLEL 2) cheap' ) );
    took_at_least( seconds_taken($report), pages_touched($report), 1200, 'it is paid at the end' );
};

# Autovacuum keeps resetting its delay to 0: on 15 after every sleep, later on every reload. If
# parvac did not undo that, the scan would run to its end, and its cost might never be counted.
subtest 'an unthrottled autovacuum across reloads' => sub {
    create_bloated_table( $node, 'long', rows => 600_000, indexes => 0 );
    set_conf( $node, 'parvac.max_cost_rate' => 100 );
    make_due( $node, 'long' );
    my $vacuum  = { pid => leader_of( $node, 'long' ) };
    my $scanned = 'SELECT heap_blks_scanned FROM pg_stat_progress_vacuum';
    for my $round ( 1 .. 3 ) {
        set_conf( $node, work_mem => "${round}MB" );
        my $before = sql( $node, $scanned );
        wait_until( $node, "SELECT coalesce(($scanned) > $before, true)" );
    }
    wait_for_processes( $node, $vacuum->{pid}, 1, 'VacuumDelay' );
    is(
        sql(
            $node, 'SELECT heap_blks_scanned < heap_blks_total * 0.9 FROM pg_stat_progress_vacuum'
        ),
        't',
        'it is still paced within its heap scan'
    );

    set_conf( $node, 'parvac.max_cost_rate' => 0 );
    my $pages = pages_touched( autovacuum_report( $node, 'long' ) );
    wait_for_run( $node, 'long' );
    cmp_ok( abs( last_run( $node, 'long', 'cost_spent' ) / $pages - 1 ),
        '<', 0.02, 'all its cost is metered' );
};

subtest 'commands that the server does not throttle' => sub {
    create_wide_table( $node, 'sampled', 300 );
    set_conf( $node, 'parvac.max_cost_rate' => 1 );
    is(
        sql(
            $node,
            q{SET statement_timeout = '30s'; VACUUM FULL cheap; CLUSTER cheap USING cheap_c1;}
              . q{ANALYZE sampled; SELECT 'done'}
        ),
        'done',
        'VACUUM FULL, CLUSTER and ANALYZE without a delay are not held'
    );

    # The server counts a rewrite's cost, here five minutes' worth, and leaves it to the ANALYZE.
    create_wide_table( $node, 'rewritten', 300 );
    set_conf( $node, 'parvac.max_cost_rate' => 100 );
    is( sql( $node, <<'SQL' ), 'done', 'nor is the rewrite of VACUUM (FULL, ANALYZE) with a delay' );
DELETE FROM rewritten WHERE id > 1;
CHECKPOINT;
SET vacuum_cost_delay = 1;
SET vacuum_cost_page_hit = 0;
SET vacuum_cost_page_miss = 0;
SET vacuum_cost_page_dirty = 100;
SET statement_timeout = '2min';
VACUUM (FULL, ANALYZE) rewritten;
SELECT 'done';
SQL

    set_conf( $node, 'parvac.max_cost_rate' => 1000 );
    my $start = now();
    sql( $node, 'SET vacuum_cost_delay = 0.01; ANALYZE sampled' );
    took_at_least( now() - $start, 300, 1000, 'ANALYZE with a delay is' );
};

done_testing();
