# A boost brings workers only if the clients leave cores for them.
# Versions: any
use strict;
use warnings;

use ParvacTest    qw(create_bloated_table finish_sql sql start_sql);
use VacuumControl qw(hold_indexes leader_of log_position log_since make_due release start_controlled_node supervisor_pid wait_for);
use Test::More;

my $INDEXES = 12;

my $node = start_controlled_node(
    'crowded',
    'autovacuum_vacuum_cost_delay = 10',
    'parvac.autovacuum_max_boost = 1000',
    'log_min_messages = debug2',
    'wal_level = replica',
    'max_wal_senders = 1',
    'synchronous_standby_names = absent',
    'synchronous_commit = local'
);
create_bloated_table( $node, 't', rows => 3600, indexes => $INDEXES, fillfactor => 10 );
my @holds = map { hold_indexes( $node, "t_c$_" ) } 1 .. $INDEXES;

# To the supervisor, the machine has one core, and a client waits for WAL whatever the boost is.
my ($core) = PostgreSQL::Test::Utils::slurp_file('/proc/self/status') =~ /Cpus_allowed_list:\s*(\d+)/;
PostgreSQL::Test::Utils::system_or_bail( 'taskset', '-pc', $core, supervisor_pid($node) );
my $client  = start_sql( $node, 'SET synchronous_commit = on', 'CREATE TABLE unconfirmed ()' );
my $waiting = wait_for( 'the client', sub { sql( $node, q{SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'} ) } );

# Lets the leader go on to its next index, and returns how many workers it then has.
sub workers_at_next_index {
    my $index = $INDEXES - $#holds;
    release( $node, shift @holds );
    wait_for(
        "the index after $index",
        sub { sql( $node, q{SELECT count(*) FROM parvac.index_progress WHERE state <> 'waiting'} ) > $index }
    );
    return sql( $node, 'SELECT workers FROM parvac.activity' );
}

make_due( $node, 't' );
leader_of( $node, 't' );

# Sessions that asked the view would be a load that keeps changing.
my $position = log_position($node);
wait_for( 'the full boost', sub { log_since( $node, $position ) =~ /1[.]000 waiting .* boost 1000/ } );
is( workers_at_next_index(), 0, 'a harmless boost brings no worker beside the client' );

sql( $node, "SELECT pg_cancel_backend($waiting)" );
finish_sql($client);
my $workers = 0;
while ( !$workers && @holds > 3 ) {
    sleep 1;
    $workers = workers_at_next_index();
}
cmp_ok( $workers, '>', 0, 'they come when it has gone' );
release( $node, @holds );

done_testing();
