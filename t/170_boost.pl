# The boost: whom it applies to, what holds above it, and what becomes of it without a supervisor.
# Versions: any
use strict;
use warnings;

use ParvacTest    qw(finish_sql set_conf sql start_pgbench start_sql);
use Queue         qw(use_xids);
use VacuumControl qw(create_wide_table leader_of make_due poll_is start_controlled_node stop_supervisor);
use Test::More;

my $node = start_controlled_node( 'boost', 'autovacuum_vacuum_cost_delay = 100', 'autovacuum_vacuum_cost_limit = 1',
    'autovacuum_freeze_max_age = 200000', 'vacuum_failsafe_age = 0' );

sub pace_is {
    my ( $expected, $label ) = @_;
    return poll_is( $node, 'SELECT configured_rate, boost, cost_rate, limited_by FROM parvac.pace', $expected, $label );
}

sub rates_are {
    my ( $expected, $label ) = @_;
    return poll_is( $node, q{SELECT string_agg(substr(relation, 8) || ' ' || round(cost_rate), ', ' ORDER BY relation) FROM parvac.activity}, $expected, $label );
}

create_wide_table( $node, $_, 6000 ) for qw(manual own shared);
sql( $node, 'DELETE FROM own WHERE id = 1; DELETE FROM shared WHERE id = 1' );
make_due( $node, 'shared' );
make_due( $node, 'own', 'autovacuum_vacuum_cost_limit = 2' );
my $manual = start_sql( $node, 'SET vacuum_cost_delay = 100', 'SET vacuum_cost_limit = 3', 'VACUUM manual' );
rates_are( 'manual 30, own 20, shared 10', 'three vacuums run' );
pace_is( '10|1|10|budget', 'by default there is no boost' );

set_conf( $node, 'parvac.autovacuum_max_boost' => 5 );
pace_is( '10|5|50|max boost', 'with nobody to harm, it is full' );
rates_are( 'manual 30, own 20, shared 50', "only for autovacuum's shared account" );

my $pid = leader_of( $node, 'shared' );
sql( $node, "SELECT parvac.set_cost_rate($pid, 7)" );
rates_are( 'manual 30, own 20, shared 7', 'and not for a rate that was set' );
sql( $node, "SELECT parvac.set_cost_rate($pid, NULL), pg_cancel_backend(" . leader_of( $node, 'manual' ) . '); DROP TABLE own' );
finish_sql($manual);

set_conf( $node, 'parvac.max_cost_rate' => 25 );
pace_is( '10|5|25|ceiling', 'the ceiling holds above it' );
rates_are( 'shared 25', 'for the vacuum too' );
set_conf( $node, 'parvac.max_cost_rate' => undef );
rates_are( 'shared 50', 'until it is lifted' );

# Sixteen sessions keep each other from the cores.
sub start_load {
    return start_pgbench( $node, 'SELECT count(*) FROM generate_series(1, 100000)', qw(nice pgbench -c16) );
}

my $pgbench = start_load();
pace_is( '10|1|10|clients', 'clients that wait for a core bring it back to 1' );
$pgbench->kill_kill;
pace_is( '10|5|50|max boost', 'and it rises when they have gone' );

my $supervisor = stop_supervisor($node);
rates_are( 'shared 10', 'without the supervisor it lapses' );
pace_is( '10|1|10|budget', 'as the view says' );
kill 'CONT', $supervisor;
rates_are( 'shared 50', 'and comes back with it' );

create_wide_table( $node, 'risky', 6000 );
sql( $node, 'DROP TABLE shared; DELETE FROM risky WHERE id = 1' );
use_xids( $node, 106_000 );
set_conf( $node, 'parvac.scheduler_workers' => 1 );
make_due( $node, 'risky' );
leader_of( $node, 'risky' );
$pgbench = start_load();
pace_is( '10|5|50|max boost', 'a vacuum at risk is hurried' );
set_conf( $node, 'parvac.scheduler_workers' => 0 );
poll_is( $node, q{SELECT boost, limited_by, at_risk FROM parvac.pace, (SELECT at_risk FROM parvac.activity) activity}, '1|clients|t', 'without the scheduler, clients hold it back' );
set_conf( $node, 'parvac.scheduler_workers' => 1 );
pace_is( '10|5|50|max boost', 'and with it they do not' );
$pgbench->kill_kill;

sql( $node, 'CREATE ROLE nosy' );
like( ( finish_sql( start_sql( $node, 'SET ROLE nosy', 'TABLE parvac.pace' ) ) )[1], qr/permission denied/, 'the view needs a privilege' );

done_testing();
