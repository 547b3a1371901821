# A reload changes the rate of running vacuums, whatever their processes are waiting for.
# Versions: 15 16 18
use strict;
use warnings;

use ParvacTest    qw(wait_until set_conf last_run);
use VacuumControl qw(
  start_controlled_node create_slow_table wait_for_processes start_held finish_held activity
  resume resume_only poll_is
);
use Test::More;

# 10,000 pages a second at first, and a page in 100 s when slowed.
my %fast = ( vacuum_cost_limit => 10_000, vacuum_cost_delay => 1 );
my %slow = ( vacuum_cost_limit => 1,      vacuum_cost_delay => 100 );
my $node = start_controlled_node(
    'live',
    'autovacuum_vacuum_cost_delay = -1',
    'vacuum_cost_page_hit = 1000',
    'vacuum_cost_page_miss = 1000',
    map { "$_ = $fast{$_}" } keys %fast
);
my $rates = 'SELECT DISTINCT round(cost_rate) FROM parvac.activity';

sub start_both {
    my ($prefix) = @_;
    create_slow_table( $node, "${prefix}_$_" ) for qw(manual automatic);
    return (
        start_held( $node, "${prefix}_automatic", hold_each => 1 ),
        start_held(
            $node, "${prefix}_manual",
            hold_each => 1,
            commands  => ["VACUUM (PARALLEL 2) ${prefix}_manual"]
        )
    );
}

# A vacuum that the first reload missed would end too soon, and one that the second missed, never.
sub slow_down_and_speed_up {
    my ( $sleepers, $faster, @vacuums ) = @_;
    set_conf( $node, %slow );
    poll_is( $node, $rates, 10, 'both get the lower rate' );
    resume( $node, @vacuums );
    for my $vacuum (@vacuums) {
        wait_for_processes( $node, $vacuum->{pid}, $sleepers, 'VacuumDelay' );
        my $slept = activity( $node, $vacuum, 'delay_ms' );
        poll_is( $node,
            "SELECT delay_ms > $slept + 300 FROM parvac.activity WHERE pid = $vacuum->{pid}",
            't', "$vacuum->{table}: $sleepers processes sleep on" );
    }

    set_conf( $node, %{$faster} );
    for my $vacuum (@vacuums) {
        finish_held( $node, $vacuum );
        is( last_run( $node, $vacuum->{table}, 'outcome, workers_launched' ),
            'completed|2', "$vacuum->{table}: the next reload cuts their sleeps short" );
    }
    return;
}

subtest 'leaders and workers asleep' => sub {
    slow_down_and_speed_up( 3, \%fast, start_both('asleep') );
};

subtest 'leaders that wait for their workers' => sub {
    my @vacuums = start_both('waiting');
    resume_only( $node, $_, 'leader' ) for @vacuums;
    wait_until( $node, q{SELECT count(*) = 2 FROM parvac.index_progress WHERE state = 'done'} );
    slow_down_and_speed_up( 2, { vacuum_cost_delay => 0 }, @vacuums );
};

subtest 'vacuums that began without a delay' => sub {
    slow_down_and_speed_up( 3, \%fast, start_both('unthrottled') );
};

done_testing();
