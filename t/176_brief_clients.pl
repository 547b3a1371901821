# The boost's sensor counts clients whose requests are too short for its samples to catch.
# Versions: any
use strict;
use warnings;

use List::Util qw(sum);
use ParvacTest qw(sql start_pgbench wait_until);
use PostgreSQL::Test::Utils qw(slurp_file);
use Session ();
use Time::HiRes qw(time);
use VacuumControl qw(create_wide_table leader_of log_position log_since make_due start_controlled_node wait_for);
use Test::More;

plan skip_all => 'needs /proc/PID/schedstat' if !-e "/proc/$$/schedstat";

my $node = start_controlled_node(
    'brief_clients',
    'log_min_messages = debug2',
    'max_connections = 230',
    'autovacuum_vacuum_cost_delay = 100',
    'autovacuum_vacuum_cost_limit = 1',
    'parvac.autovacuum_max_boost = 2'
);
create_wide_table( $node, 't', 6000 );
sql( $node, 'DELETE FROM t WHERE id = 1' );
make_due( $node, 't' );
leader_of( $node, 't' );

# The next so many readings of the sessions that are running.
sub readings {
    my ($count) = @_;
    my $position = log_position($node);
    my @running;
    wait_for( 'the readings', sub { ( @running = log_since( $node, $position ) =~ /clients: ([\d.]+) running/g ) >= $count } );
    return @running;
}

sub seconds_run {
    my (@pids) = @_;
    return sum( map { ( split q{ }, slurp_file("/proc/$_/schedstat") )[0] } @pids ) / 1e9;
}

# The clients take a few hundredths of a core between them.
for my $case ( [ 'one client', 1, 0 ], [ '30 clients among 220 sessions', 30, 95 ] ) {
    my ( $label, $clients, $idle_on_each_side ) = @{$case};
    my @idle    = map { Session->new($node) } 1 .. $idle_on_each_side;
    my $pgbench = start_pgbench( $node, 'SELECT 1', qw(pgbench -R300), "-c$clients" );
    my $of_load = q{FROM pg_stat_activity WHERE query = 'SELECT 1'};
    wait_until( $node, "SELECT count(*) = $clients $of_load" );
    my @pids = split /\n/, sql( $node, "SELECT pid $of_load" );
    push @idle, map { Session->new($node) } 1 .. $idle_on_each_side;

    # The first two may begin before all had connected.
    readings(2);
    my ( @running, $truth, $missed );

    # A busy machine can keep the clients from the cores for a whole reading, but not time and again.
    for ( 1 .. 4 ) {
        my ( $started, $run_before ) = ( time, seconds_run(@pids) );
        @running = readings(12);
        $truth   = ( seconds_run(@pids) - $run_before ) / ( time - $started );
        $missed  = grep { $_ < $truth / 10 } @running or last;
    }
    is( $missed, 0, "$label: in every reading" ) or diag "@running";
    my $ratio = sum(@running) / @running / $truth;
    ok( $ratio > 0.5 && $ratio < 2, "$label: at what the kernel has counted" ) or diag "@running against $truth";

    $pgbench->kill_kill;
    wait_until( $node, "SELECT count(*) = 0 $of_load" );
}

done_testing();
