# The boost's sensor counts clients whose requests are too short for its samples to catch.
# Versions: any
use strict;
use warnings;

use ParvacTest    qw(sql start_pgbench);
use VacuumControl qw(create_wide_table leader_of log_position log_since make_due start_controlled_node wait_for);
use Test::More;

plan skip_all => 'needs /proc/PID/schedstat' if !-e "/proc/$$/schedstat";

my $STEPS = 12;

my $node = start_controlled_node(
    'brief_clients',
    'log_min_messages = debug2',
    'log_statement = none',
    'autovacuum_vacuum_cost_delay = 100',
    'autovacuum_vacuum_cost_limit = 1',
    'parvac.autovacuum_max_boost = 2'
);
create_wide_table( $node, 't', 6000 );
sql( $node, 'DELETE FROM t WHERE id = 1' );
make_due( $node, 't' );
leader_of( $node, 't' );

# About a hundredth of a core.
my $pgbench = start_pgbench( $node, 'SELECT 1', qw(pgbench -R300) );
wait_for( 'the client', sub { sql( $node, q{SELECT pid FROM pg_stat_activity WHERE query = 'SELECT 1'} ) } );

my $position = log_position($node);
my @running;
wait_for( 'the readings', sub { ( @running = log_since( $node, $position ) =~ /([\d.]+) running/g ) >= $STEPS } );

# The first two may begin before the client did.
is( scalar( grep { $_ == 0 } @running[ 2 .. $#running ] ), 0, 'every reading has the client' ) or diag "@running";
$pgbench->kill_kill;

done_testing();
