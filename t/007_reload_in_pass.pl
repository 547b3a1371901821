# The server cannot reload in parallel mode. A reload must neither abort a pass nor be lost.
# Versions: 15 16 18
use strict;
use warnings;

use ParvacTest    qw(sql set_conf last_run indexes_are_sound);
use VacuumControl qw(
  start_controlled_node create_slow_table make_due hold hold_indexes release wait_for_processes
  start_held finish_held wait_for_run wait_for log_since
);
use VacuumCost qw(autovacuum_report);
use Test::More;

my $node = start_controlled_node( 'reload', 'autovacuum_max_workers = 1', 'autovacuum = off' );
create_slow_table( $node, $_ ) for qw(one other completed canceled);

# One autovacuum worker takes both tables, in either order. The second shows what it has reloaded.
my $hold = hold_indexes( $node, map { ( "one_c$_", "other_c$_" ) } 1 .. 3 );
make_due( $node, $_ ) for qw(one other);
set_conf( $node, autovacuum => 'on' );
my $leader = wait_for( 'autovacuum', sub { sql( $node, 'SELECT pid FROM parvac.activity' ) } );
wait_for_processes( $node, $leader, 3, 'BufferPin' );
set_conf( $node, 'parvac.autovacuum_max_parallel_workers' => 1 );
release( $node, $hold );
wait_for_run( $node, $_ ) for qw(one other);
is( sql( $node, 'SELECT outcome, workers_launched FROM parvac.history ORDER BY run_id' ),
    "completed|2\ncompleted|1", 'the pass completes, and the next table has the new setting' );

autovacuum_report( $node, $_ ) for qw(one other);
my @messages = log_since( $node, 0 ) =~ /\[$leader\] ((?:LOG|WARNING|ERROR|FATAL): .*)/g;
is( scalar( grep { /automatic vacuum/ } @messages ), 2, 'in the same process' );
is_deeply( [ grep { !/^LOG/ } @messages ], [], 'which raises nothing on the way' );
indexes_are_sound( $node, $_, "the indexes of $_ are sound" ) for qw(one other);

my %work_mem = ( completed => '11MB', canceled => '12MB' );
for my $outcome ( sort keys %work_mem ) {
    my $vacuum =
      start_held( $node, $outcome,
        commands => [ "VACUUM (PARALLEL 2) $outcome", 'SHOW work_mem' ] );
    set_conf( $node, work_mem => $work_mem{$outcome} );
    sql( $node, "SELECT pg_cancel_backend($vacuum->{pid})" ) if $outcome eq 'canceled';
    my ($seen) = finish_held( $node, $vacuum );
    is( last_run( $node, $outcome, 'outcome' ), $outcome, "a manual vacuum is $outcome" );
    is( $seen, $work_mem{$outcome}, 'the reload reaches its session afterwards' );
}

# Waits until autovacuum is held in one of these tables, and takes that from the hash. Returns the
# pid, who runs the vacuum, and the hold.
sub next_autovacuum {
    my ($holds) = @_;
    my $tables  = join q{,}, keys %{$holds};
    my $query   = <<"SQL";
SELECT pid, CASE WHEN pid IN (SELECT pid FROM parvac.activity) THEN 'parvac' ELSE 'the server' END,
       relid::regclass
FROM pg_stat_progress_vacuum JOIN pg_stat_activity USING (pid)
WHERE relid = ANY ('{$tables}'::regclass[]) AND phase = 'vacuuming indexes'
SQL
    my ( $pid, $runner, $table ) = split /[|]/,
      wait_for( 'the next table', sub { sql( $node, $query ) } );
    return ( $pid, $runner, delete $holds->{$table} );
}

# From 16, parvac takes an autovacuum's reloads in the server's place. The server runs the second of
# three tables, so a reload meanwhile is lost unless it has its signal handler back.
for my $outcome (qw(completed canceled)) {
    my @tables = map { "${outcome}_$_" } 1 .. 3;
    create_slow_table( $node, $_, rows => 600, indexes => 2 ) for @tables;
    my %holds = map { $_ => hold_indexes( $node, "${_}_c1", "${_}_c2" ) } @tables;
    make_due( $node, \@tables );

    my ( $pid, undef, $first ) = next_autovacuum( \%holds );
    wait_for_processes( $node, $pid, 2, 'BufferPin' );
    set_conf( $node, 'parvac.enabled' => 'off' );
    sql( $node, "SELECT pg_cancel_backend($pid)" ) if $outcome eq 'canceled';
    release( $node, $first );

    my @later = next_autovacuum( \%holds );
    is( "@later[0, 1]", "$pid the server", "a reload outlasts an autovacuum that is $outcome" );
    set_conf( $node, 'parvac.enabled' => 'on' );
    release( $node, $later[2] );

    my @third = next_autovacuum( \%holds );
    is( "@third[0, 1]", "$pid parvac", 'and the next reload reaches the same process' );
    release( $node, $third[2] );
}

done_testing();
