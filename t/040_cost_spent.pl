# cost_spent is what the server's own buffer counts come to, however the vacuum was run.
# Versions: 15 17 18
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use ParvacTest qw(sql set_conf create_bloated_table last_run);
use VacuumControl qw(start_scenario_node autovacuum);

# Prices that differ from the defaults and from each other show a count given the wrong price.
my %price = ( hit => 3, miss => 7, dirty => 23 );
my $node =
  start_scenario_node( 'cost_spent', map { "vacuum_cost_page_$_ = $price{$_}" } keys %price );

my @tables = map { ( "${_}_serial", "${_}_parallel" ) } qw(manual manual_slow auto auto_slow);
create_bloated_table( $node, $_, rows => 20_000, fillfactor => 30 ) for @tables;
for my $table (@tables) {
    my $workers = $table =~ /parallel/ ? 2 : 0;
    sql( $node, "ALTER TABLE $table SET (autovacuum_parallel_workers = $workers)" );
}

# The vacuums are to read their pages and to dirty them.
$node->restart;

sub cost_agrees {
    my ( $table, $report ) = @_;
    my ( $hits, $misses, $dirtied ) = $report =~ /"postgres[.]public[.]$table":[ ]index[ ]scans .*?
                  buffer[ ]usage:[ ](\d+)[ ]hits,[ ](\d+)[ ]\w+,[ ](\d+)[ ]dirtied/sx;
    my $counted = $hits * $price{hit} + $misses * $price{miss} + $dirtied * $price{dirty};
    my ( $spent, $workers, $delay_ms ) = split /[|]/,
      last_run( $node, $table, 'cost_spent, workers_launched, delay_ms' );

    subtest $table => sub {
        is( $workers,      $table =~ /parallel/ ? 2 : 0, 'workers' );
        is( $delay_ms > 0, scalar( $table =~ /slow/ ),   'it slept only if throttled' );
        ok( $hits && $misses && $dirtied, 'it paid each of the three prices' );
        cmp_ok( abs( $spent / $counted - 1 ), '<=', 0.02, "spent $spent, counted $counted" );
        is( sql( $node, <<"SQL" ), '4|t|t', 'the indexes have their part of it' );
SELECT count(*), min(cost_spent) > 0, sum(cost_spent) BETWEEN 0.5 * $spent AND $spent
FROM parvac.index_history WHERE relid = '$table'::regclass
SQL
    };
    return;
}

for my $table ( grep { /^manual/ } @tables ) {
    my $delay   = $table =~ /slow/     ? 10 : 0;
    my $workers = $table =~ /parallel/ ? 2  : 0;
    my ( undef, undef, $report ) = $node->psql( 'postgres', <<"SQL", on_error_die => 1 );
SET vacuum_cost_limit = 600;
SET vacuum_cost_delay = $delay;
VACUUM (VERBOSE, PARALLEL $workers) $table;
SQL
    cost_agrees( $table, $report );
}

autovacuum( $node, qw(auto_serial auto_parallel) );
set_conf( $node, autovacuum_vacuum_cost_limit => 600, autovacuum_vacuum_cost_delay => '10ms' );
autovacuum( $node, qw(auto_slow_serial auto_slow_parallel) );
cost_agrees( $_, slurp_file( $node->logfile ) ) for grep { /^auto/ } @tables;

done_testing();
