# A machine that is crowded to the supervisor, yet on which a boost harms nobody: it has one core,
# and a client waits for WAL whatever the boost is.
package Crowding;

use strict;
use warnings;

use Exporter                qw(import);
use ParvacTest              qw(finish_sql sql start_sql);
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use VacuumControl           qw(log_position log_since start_controlled_node supervisor_pid wait_for);

our @EXPORT_OK = qw(start_crowded_node add_waiting_client remove_waiting_client wait_for_boost);

my $WAITING = q{FROM pg_stat_activity WHERE wait_event = 'SyncRep'};

sub start_crowded_node {
    my ( $name, @conf ) = @_;
    my $node = start_controlled_node(
        $name,
        'log_min_messages = debug2',
        'wal_level = replica',
        'max_wal_senders = 1',
        'synchronous_standby_names = absent',
        'synchronous_commit = local', @conf
    );
    my ($core) = slurp_file('/proc/self/status') =~ /Cpus_allowed_list:\s*(\d+)/;
    system_or_bail( 'taskset', '-pc', $core, supervisor_pid($node) );
    return $node;
}

sub add_waiting_client {
    my ($node) = @_;
    my $client = start_sql( $node, 'SET synchronous_commit = on', 'CREATE TABLE unconfirmed (); DROP TABLE unconfirmed' );
    wait_for( 'the client', sub { sql( $node, "SELECT pid $WAITING" ) } );
    return $client;
}

sub remove_waiting_client {
    my ( $node, $client ) = @_;
    sql( $node, "SELECT pg_cancel_backend(pid) $WAITING" );
    finish_sql($client);
    return;
}

# In the log, since sessions that asked the view would be a load that keeps changing. A boost
# that the scheduler has made full is not logged.
sub wait_for_boost {
    my ( $node, $clients, $boost ) = @_;
    my $position = log_position($node);
    wait_for( "a boost of $boost", sub { log_since( $node, $position ) =~ / $clients[.]000 waiting .* boost $boost[.]/ } );
    return;
}

1;
