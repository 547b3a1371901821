# A manual vacuum never spends faster than its limit and delay allow.
# Versions: 15 16 18
use strict;
use warnings;

use ParvacTest    qw(sql last_run start_sql finish_sql);
use VacuumControl qw(
  start_controlled_node create_slow_table create_wide_table processes_of wait_for_processes
  start_held finish_held resume
);
use VacuumCost qw(now pages_touched seconds_taken took_at_least index_pages);
use Test::More;
use Time::HiRes ();

my $node = start_controlled_node( 'rate', 'autovacuum = off' );

subtest 'limits and delays' => sub {
    my @cases = (

        # workers, limit, delay in ms, cost of a page
        [ 4, 20, 20,     1 ],
        [ 4, 3,  2.5,    1 ],
        [ 4, 1,  0.5,    1 ],
        [ 0, 1,  0.5,    1 ],
        [ 0, 1,  0.01,   50 ],        # the server asks for four delays at most
        [ 0, 1,  0.0001, 10_000 ],    # and makes no call for less than a microsecond
    );
    for my $number ( keys @cases ) {
        my ( $workers, $limit, $delay, $page ) = @{ $cases[$number] };
        my $label = "PARALLEL $workers at $limit per $delay ms";
        create_slow_table( $node, "case$number", indexes => 5 );
        my ( undef, $report ) = finish_sql(
            start_sql( $node, <<"SQL", "VACUUM (VERBOSE, PARALLEL $workers) case$number" ) );
SET vacuum_cost_limit = $limit;
SET vacuum_cost_delay = $delay;
SET vacuum_cost_page_hit = $page;
SET vacuum_cost_page_miss = $page;
SQL
        is( last_run( $node, "case$number", 'workers_launched' ), $workers, "$label: workers" );
        took_at_least(
            seconds_taken($report),
            $page * pages_touched($report),
            1000 * $limit / $delay,
            "$label: time"
        );
    }
};

subtest 'a storm of signals' => sub {
    create_slow_table( $node, 'stormy' );
    my $vacuum = start_held(
        $node, 'stormy',
        commands => [
            'SET vacuum_cost_delay = 25',
            'VACUUM (VERBOSE, PARALLEL 2) stormy',
            q{SELECT 'done'},
            'SELECT pg_sleep(3600)'
        ]
    );
    my @pids  = split /\n/, sql( $node, 'SELECT pid ' . processes_of( $vacuum->{pid} ) );
    my $pages = index_pages( $node, 'stormy' );

    my $start = now();
    resume( $node, $vacuum );
    my $signals = 0;
    while ( $vacuum->{job}{stdout} !~ /done/ ) {
        @pids = grep { kill 'USR1', $_ } @pids or die 'the leader is gone';
        $signals += @pids;
        Time::HiRes::sleep(0.0002);
        $vacuum->{job}{harness}->pump_nb;
    }
    took_at_least( now() - $start, $pages, 400,
        "the sleeps resume after each of $signals signals" );
    wait_for_processes( $node, $vacuum->{pid}, 1, 'PgSleep' );
    sql( $node, "SELECT pg_cancel_backend($vacuum->{pid})" );
    finish_held( $node, $vacuum );
    is( last_run( $node, 'stormy', 'outcome' ), 'completed', 'the vacuum completes' );
};

# Hash indexes and GIN's pending list reach the delay with a buffer locked, and BRIN never does.
subtest 'cost that cannot be slept off at once is paid later' => sub {
    my %definition = (
        hash => 'USING hash (id) WITH (fillfactor = 10)',
        gin  => 'USING gin ((ARRAY[id, -id]))',
        brin => 'USING brin (id) WITH (pages_per_range = 1)',
    );
    for my $method ( sort keys %definition ) {
        my ( undef, $report ) =
          finish_sql( start_sql( $node, <<"SQL", "VACUUM (VERBOSE) with_$method" ) );
CREATE TABLE with_$method (id int) WITH (fillfactor = 20);
CREATE INDEX ON with_$method $definition{$method};
INSERT INTO with_$method SELECT generate_series(1, 4000);
DELETE FROM with_$method WHERE id % 3 = 0;
SET vacuum_cost_limit = 1;
SET vacuum_cost_delay = 0.5;
SQL
        took_at_least( seconds_taken($report), pages_touched($report), 2000, $method );
    }
};

subtest 'ANALYZE' => sub {
    create_wide_table( $node, 'sampled', 300 );
    my ($output) = finish_sql(
        start_sql(
            $node,
'SET vacuum_cost_limit = 1; SET vacuum_cost_delay = 0.02; SET vacuum_cost_page_hit = 50',
            'SELECT extract(epoch FROM clock_timestamp())',
            'ANALYZE sampled',
            'SELECT extract(epoch FROM clock_timestamp())'
        )
    );
    my ( $start, $end ) = split /\n/, $output;
    took_at_least( $end - $start, 50 * 300, 50_000, 'it pays in full, to an account of its own' );
};

done_testing();
