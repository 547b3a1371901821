# Vacuums run, and keep to their rates, without the supervisor.
# Versions: any
use strict;
use warnings;

use ParvacFaults  qw(arm disarm restart_with_failing_calls);
use ParvacTest    qw(sql set_conf last_run start_sql finish_sql indexes_are_sound);
use VacuumControl qw(
  start_controlled_node create_slow_table make_due start_held finish_held supervisor_pid poll_is
);
use VacuumCost qw(pages_touched seconds_taken autovacuum_report took_at_least rest_keeps_to);
use Test::More;

my $node = start_controlled_node(
    'supervisor',
    'vacuum_cost_delay = 10',
    'autovacuum_vacuum_cost_delay = 10'
);
restart_with_failing_calls($node);
my $status = q{SELECT active FROM parvac.status WHERE component = 'supervisor'};
create_slow_table( $node, $_ ) for qw(survivor patient newcomer no_slot capped);

subtest 'killed' => sub {
    my ( $survivor, $patient ) =
      map { start_held( $node, $_, commands => ["VACUUM (PARALLEL 2) $_"] ) } qw(survivor patient);
    my $pid = supervisor_pid($node);

    # The postmaster starts another by the clock. That one waits until the test has done without.
    arm( $node, 'supervisor_start.stall' );
    kill 'TERM', $pid;
    poll_is( $node, $status, 'f', 'parvac.status says that it is gone' );
    rest_keeps_to( $node, 1000, 'a running vacuum goes on at its rate', $survivor );
    sql( $node, 'VACUUM (PARALLEL 2) newcomer' );
    is( last_run( $node, 'newcomer', 'outcome, workers_launched' ),
        'completed|2', 'a new one runs' );

    set_conf( $node, vacuum_cost_limit => 50 );
    is( sql( $node, $status ), 'f', 'all without a supervisor' );
    disarm( $node, 'supervisor_start.stall' );
    isnt( supervisor_pid($node), $pid, 'the postmaster starts another' );
    poll_is(
        $node, 'SELECT round(cost_rate) FROM parvac.activity',
        5000,  'which delivers the reload that the first missed'
    );
    finish_held( $node, $patient );
};

subtest 'without a slot' => sub {
    set_conf( $node, max_worker_processes => 0, vacuum_cost_limit => undef );
    $node->restart;
    like(
        sql( $node, q{SELECT active, detail FROM parvac.status WHERE component = 'supervisor'} ),
        qr/^f[|].*max_worker_processes/,
        'parvac.status names the setting to raise'
    );

    make_due( $node, 'no_slot' );
    my $report = autovacuum_report( $node, 'no_slot' );
    took_at_least( seconds_taken($report), pages_touched($report), 1000,
        'autovacuum keeps to its rate' );
    indexes_are_sound( $node, 'no_slot', 'and leaves sound indexes' );

    set_conf( $node, 'parvac.max_cost_rate' => 700, vacuum_cost_delay => 0 );
    ( undef, $report ) = finish_sql( start_sql( $node, 'VACUUM (VERBOSE, PARALLEL 2) capped' ) );
    took_at_least( seconds_taken($report), pages_touched($report), 700,
        'a new ceiling holds for vacuums that start later' );
};

done_testing();
