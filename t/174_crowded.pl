# A boost brings and keeps workers only if the clients leave cores for them.
# Versions: any
use strict;
use warnings;

use Crowding      qw(add_waiting_client remove_waiting_client start_crowded_node wait_for_boost);
use ParvacTest    qw(create_bloated_table sql);
use VacuumControl qw(hold_indexes leader_of make_due poll_is release wait_for);
use Test::More;

my $INDEXES = 20;

my $node = start_crowded_node( 'crowded', 'autovacuum_vacuum_cost_delay = 20', 'parvac.autovacuum_max_boost = 1000' );
create_bloated_table( $node, 't', rows => 3600, indexes => $INDEXES, fillfactor => 10 );
my @holds = map { hold_indexes( $node, "t_c$_" ) } 1 .. $INDEXES;

my $client = add_waiting_client($node);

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
my $leader = leader_of( $node, 't' );

wait_for_boost( $node, 1, 1000 );
is( workers_at_next_index(), 0, 'a harmless boost brings no worker beside the client' );

remove_waiting_client( $node, $client );
my $workers = 0;
while ( !$workers && @holds > 12 ) {
    sleep 1;
    $workers = workers_at_next_index();
}
cmp_ok( $workers, '>', 0, 'they come when it has gone' );

sub holds_on {
    my ($which) = @_;
    my $numbers = sql( $node, "SELECT substr(index, length('public.t_c') + 1) FROM parvac.index_progress WHERE $which" );
    return map { $holds[ $_ - 1 - $INDEXES ] } split /\n/, $numbers;
}

poll_is( $node, q{SELECT count(*) FROM parvac.index_progress WHERE state = 'vacuuming'}, 1 + $workers, 'each takes an index' );
my @of_workers = holds_on("state = 'vacuuming' AND worker_pid <> $leader");
release( $node, holds_on(q{state = 'waiting'}) );
add_waiting_client($node);
wait_for_boost( $node, 1, 1000 ) for 1 .. 2;
release( $node, @of_workers );
poll_is( $node, "SELECT count(*) FROM pg_stat_activity WHERE leader_pid = $leader", 0, 'they go when it is back' );
isnt( sql( $node, q{SELECT count(*) FROM parvac.index_progress WHERE state = 'waiting'} ), 0, 'and leave indexes to the leader' );
release( $node, @holds );

done_testing();
