# All autovacuums, their workers and auto-analyze spend from one account.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(sql wait_until set_conf);
use VacuumControl qw(
  start_controlled_node create_slow_table create_wide_table make_due start_held finish_held
  activity poll_is
);
use VacuumCost qw(now took_at_least rest_keeps_to);
use Test::More;

my $node = start_controlled_node(
    'shared',
    'autovacuum_vacuum_cost_delay = 10',
    'autovacuum_vacuum_cost_limit = 12'
);
my %indexes = ( one => 1, two => 2, three => 3 );
create_slow_table( $node, $_, indexes => $indexes{$_} ) for keys %indexes;
create_slow_table( $node, $_ ) for qw(manual beside_analyze);
create_wide_table( $node, 'analyzed', 3000 );

my $shares = 'SELECT round(cost_rate) FROM parvac.activity WHERE is_autovacuum ORDER BY run_id';
my @vacuums;
for my $table (qw(three two one)) {
    push @vacuums, start_held( $node, $table, processes => $indexes{$table} );
    is(
        sql( $node, $shares ),
        join( "\n", ( 1200 / @vacuums ) x @vacuums ),
        @vacuums . ' autovacuums have equal shares, whatever their workers'
    );
}

my $manual = start_held( $node, 'manual',
    commands => [ 'SET vacuum_cost_delay = 2', 'VACUUM (PARALLEL 2) manual' ] );
is( activity( $node, $manual, 'round(cost_rate)' ), 5000, 'a manual vacuum has its own account' );
is( sql( $node, $shares ), "400\n400\n400",               'and takes nothing from theirs' );
finish_held( $node, $manual );

my $vacuum = start_held( $node, 'beside_analyze' );
rest_keeps_to( $node, 1200, 'six processes of three autovacuums keep to one rate', @vacuums );
poll_is( $node, $shares, 1200, 'the shares of those that ended go to the one left' );

# At this rate the analysis would take minutes.
set_conf( $node, autovacuum_vacuum_cost_limit => 1, autovacuum_vacuum_cost_delay => 100 );
make_due( $node, 'analyzed', 'autovacuum_analyze_threshold = 0' );
poll_is( $node, $shares, 5, 'auto-analyze takes a share of the account' );

my $unread =
  sql( $node, 'SELECT sample_blks_total - sample_blks_scanned FROM pg_stat_progress_analyze' );
my $start = now();
set_conf( $node, autovacuum_vacuum_cost_limit => 600 );
wait_until( $node, q{SELECT pg_stat_get_autoanalyze_count('analyzed'::regclass) > 0} );
took_at_least(
    now() - $start,
    $unread - 600,
    6000, 'a reload reaches it, and it keeps to the new rate'
);
poll_is( $node, $shares, 6000, 'its share is free afterwards' );
finish_held( $node, $vacuum );

# Without track_activities, parvac cannot tell which table is being analyzed.
create_wide_table( $node, 'untracked', 300 );
set_conf(
    $node,
    track_activities             => 'off',
    autovacuum_vacuum_cost_limit => 1,
    autovacuum_vacuum_cost_delay => 100,
    vacuum_cost_page_hit         => 100
);
make_due(
    $node, 'untracked',
    'autovacuum_analyze_threshold = 0',
    'autovacuum_vacuum_cost_delay = 0.01',
    'autovacuum_vacuum_cost_limit = 1000'
);
poll_is( $node, q{SELECT pg_stat_get_autoanalyze_count('untracked'::regclass)},
    1, 'a table with a rate of its own is not analyzed at that of the account' );

done_testing();
