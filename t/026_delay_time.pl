# Time asleep is summed over a leader and its workers, in shared memory.
# Versions: 15 18
use strict;
use warnings;

use PostgreSQL::Test::Utils ();
use ParvacTest              qw(sql wait_until set_conf major_version last_run);
use VacuumControl           qw(
  start_controlled_node create_slow_table wait_for_processes start_held finish_held activity
  set_rate start_asleep resume_only poll_is
);
use Test::More;

my $node           = start_controlled_node( 'delay_time', 'autovacuum = off' );
my $has_delay_time = major_version($node) >= 18;
set_conf( $node, track_cost_delay_timing => 'on' ) if $has_delay_time;
create_slow_table( $node, $_ ) for qw(summed quiet untracked unthrottled);

subtest 'three sleepers' => sub {
    my $vacuum =
      start_asleep( $node, 'summed', commands => ['VACUUM (VERBOSE, PARALLEL 2) summed'] );
    my $clock = '1000 * extract(epoch FROM clock_timestamp())';
    my ( $slept, $start ) = split /[|]/, activity( $node, $vacuum, "delay_ms, $clock" );
    poll_is(
        $node, "SELECT delay_ms - $slept > 2 * ($clock - $start) + 300 FROM parvac.activity",
        't',   'parvac.activity counts more than any two could have slept'
    );
    $slept = activity( $node, $vacuum, 'delay_ms' );
    if ($has_delay_time) {
        poll_is( $node, "SELECT delay_time >= $slept FROM pg_stat_progress_vacuum",
            't', "so does the server's progress view" );
    }

    set_rate( $node, $vacuum, 'NULL' );
    my ( undef, $report ) = finish_held( $node, $vacuum );
    my ( $total, $elapsed ) = split /[|]/, last_run( $node, 'summed', 'delay_ms, elapsed_ms' );
    cmp_ok( $total, '>=', $slept,       'history has all of it' );
    cmp_ok( $total, '<=', 3 * $elapsed, 'and none of it twice' );
    my ($logged) = $report =~ /parallel workers: .*?asleep\D*([\d.]+) ms/s;
    cmp_ok( abs( $logged - $total ), '<=', 1, "parvac's message has the same" );
    if ($has_delay_time) {
        my ($reported) = $report =~ /delay time: ([\d.]+) ms/;
        cmp_ok( abs( $reported / $total - 1 ), '<', 0.1, "and so has the server's report" );
    }
};

subtest 'reporting' => sub {
    my $vacuum = start_held(
        $node, 'quiet',
        hold_each => 1,
        commands  => [ 'SET vacuum_cost_limit = 1', 'VACUUM (PARALLEL 2) quiet' ]
    );
    my $wakeups = sub {
        my $status = PostgreSQL::Test::Utils::slurp_file("/proc/$vacuum->{pid}/status");
        return ( $status =~ /^voluntary_ctxt_switches:\s+(\d+)/m )[0] // die 'no count of wake-ups';
    };
    set_rate( $node, $vacuum, 5 );
    resume_only( $node, $vacuum, 'workers' );
    wait_for_processes( $node, $vacuum->{pid}, 2, 'VacuumDelay' );

    # The workers of 18 would each send a message for every second asleep.
    my $before = $wakeups->();
    my $slept  = activity( $node, $vacuum, 'delay_ms' );
    wait_until( $node, "SELECT delay_ms > $slept + 3000 FROM parvac.activity" );
    is( $wakeups->(), $before, "the workers' sleeps never wake their leader" );
    set_rate( $node, $vacuum, 'NULL' );
    finish_held( $node, $vacuum );
};

subtest 'no sleep' => sub {
    sql( $node, 'VACUUM (PARALLEL 2) unthrottled' );
    is( last_run( $node, 'unthrottled', 'delay_ms, cost_spent > 200' ),
        '0|t', 'metering is not sleep' );
};

subtest 'track_cost_delay_timing = off' => sub {
    plan skip_all => 'the setting came with 18' if !$has_delay_time;
    set_conf( $node, track_cost_delay_timing => 'off' );
    my $vacuum = start_asleep( $node, 'untracked', commands => ['VACUUM (PARALLEL 2) untracked'] );
    wait_until( $node, 'SELECT delay_ms > 400 FROM parvac.activity' );
    is( sql( $node, 'SELECT delay_time FROM pg_stat_progress_vacuum' ), 0, 'delay_time stays 0' );
    set_rate( $node, $vacuum, 'NULL' );
    finish_held( $node, $vacuum );
};

done_testing();
