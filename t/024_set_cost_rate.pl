# parvac.set_cost_rate gives one running vacuum a rate until its table is done.
# Versions: any
use strict;
use warnings;

use ParvacTest    qw(sql set_conf last_run start_sql finish_sql);
use VacuumControl qw(
  start_controlled_node create_slow_table make_due hold hold_indexes release leader_of start_held
  finish_held activity set_rate start_asleep resume poll_is
);
use VacuumCost qw(seconds_taken autovacuum_report index_pages rest_keeps_to);
use Test::More;

my $node = start_controlled_node('set_cost_rate');
create_slow_table( $node, $_ )
  for qw(manual automatic released first second throttled neighbor untruncated);

# Metering must not wake the server's other waits. This one lasts 5 s, so the rest runs meanwhile.
sql( $node, 'DELETE FROM untruncated' );
my $reader = hold( $node, 'LOCK untruncated IN ACCESS SHARE MODE' );
make_due( $node, 'untruncated' );

sub stderr_of {
    my ($arguments) = @_;
    my $job =
      start_sql( $node, '\set VERBOSITY verbose', "SELECT parvac.set_cost_rate($arguments)" );
    return ( finish_sql($job) )[1];
}

subtest 'unthrottled vacuums' => sub {
    for my $vacuum ( start_held( $node, 'manual', commands => ['VACUUM (PARALLEL 2) manual'] ),
        start_held( $node, 'automatic' ) )
    {
        is( activity( $node, $vacuum, 'cost_rate' ), 'Infinity', "$vacuum->{table}: no limit" );
        set_rate( $node, $vacuum, 600 );
        is( activity( $node, $vacuum, 'cost_rate' ), 600, "$vacuum->{table}: the new rate shows" );
        rest_keeps_to( $node, 600, "$vacuum->{table}: its three processes keep to it", $vacuum );
    }
};

subtest 'bad arguments, then NULL' => sub {
    my $vacuum = start_asleep( $node, 'released', commands => ['VACUUM (PARALLEL 2) released'] );
    cmp_ok(
        activity( $node, $vacuum, 'cost_spent' ),
        '<',
        index_pages( $node, 'released' ),
        'the processes sleep within their indexes, not after them'
    );

    like(
        stderr_of("$vacuum->{pid}, '$_'"),
        qr/ERROR: +22023: .*(?:greater than|above|positive)/s,
        "a rate of $_ is refused"
    ) for qw(0 -1 NaN -Infinity);
    like( stderr_of("$_, 100"), qr/ERROR: +(?!XX)\w{5}: .*(?:vacuum|null)/i, "pid $_ is refused" )
      for 'pg_backend_pid()', 0, -1, 'NULL';
    is( activity( $node, $vacuum, 'cost_rate' ), 0.001, 'the rate is unchanged' );

    set_rate( $node, $vacuum, 'NULL' );
    finish_held( $node, $vacuum );
    is( last_run( $node, 'released', 'outcome' ), 'completed', 'NULL releases the sleepers' );
};

subtest 'the next table' => sub {
    my $hold   = hold_indexes( $node, 'second_c1' );
    my $vacuum = start_held( $node, 'first', commands => ['VACUUM (PARALLEL 2) first, second'] );
    set_rate( $node, $vacuum, 50_000 );
    resume( $node, $vacuum );
    leader_of( $node, 'second' );
    is( activity( $node, $vacuum, 'relid::regclass, cost_rate' ),
        'second|Infinity', 'the same process starts it on its usual rate' );
    release( $node, $hold );
    finish_held( $node, $vacuum );
};

cmp_ok( seconds_taken( autovacuum_report( $node, 'untruncated' ) ),
    '>=', 4.5, 'a metered autovacuum waits its full time for the truncation lock' );
release( $node, $reader );

subtest 'a throttled autovacuum' => sub {
    set_conf( $node, autovacuum_vacuum_cost_delay => 5 );
    my ( $vacuum, $neighbor ) = map { start_held( $node, $_ ) } qw(throttled neighbor);
    my $rates = 'SELECT round(cost_rate) FROM parvac.activity ORDER BY run_id';

    set_rate( $node, $vacuum, 9000 );
    is( sql( $node, $rates ), "9000\n2000", 'it leaves the shared account to the others' );
    set_conf( $node, autovacuum_vacuum_cost_delay => 10 );
    poll_is( $node, $rates, "9000\n1000", 'a reload does not undo its rate' );
    set_rate( $node, $vacuum, q{'Infinity'} );
    is( sql( $node, $rates ), "Infinity\n1000", 'Infinity unthrottles it' );
    set_conf( $node, 'parvac.max_cost_rate' => 4000 );
    poll_is( $node, $rates, "3000\n1000", 'the ceiling still holds' );
    like(
        stderr_of("$vacuum->{pid}, $_"),
        qr/NOTICE: .* capped\ at\ 4000\ by\ "parvac[.]max_cost_rate"/x,
        "a rate of $_ gets a notice of that"
    ) for 4001, q{'Infinity'};
    is( stderr_of("$vacuum->{pid}, $_"), q{}, "a rate of $_ gets none" ) for 4000, 'NULL';
    is( sql( $node, $rates ), "500\n500", 'NULL returns it to the account, at the reloaded rate' );
    finish_held( $node, $_ ) for $vacuum, $neighbor;
};

done_testing();
