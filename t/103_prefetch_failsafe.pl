# The failsafe turns the server's delay points off, and the prefetch goes on all the same.
# Versions: 15 18
use strict;
use warnings;

use DiskSpy      qw(create_paged_table file_of is_prefetched start_spied_node trace_of);
use ParvacFaults qw(consume_xids);
use ParvacTest   qw(set_conf sql);
use Test::More;
use VacuumControl qw(wait_for_run);

my $node = start_spied_node(
    'failsafe',
    'autovacuum = off',
    'autovacuum_freeze_max_age = 100000',
    'vacuum_failsafe_age = 0',
    'autovacuum_vacuum_cost_delay = 2ms'
);

create_paged_table( $node, $_, 4000, persistence => 'UNLOGGED' ) for qw(manual automatic);

# The limit is 105,000. The server starts no autovacuum of its own before transaction 131,072.
consume_xids( $node, 105_100 );

# The end of the first vacuum may bring the second.
my $trace = trace_of(
    $node,
    sub {
        sql( $node, 'SET vacuum_cost_delay = 2; VACUUM manual' );
        set_conf( $node, autovacuum => 'on' );
        wait_for_run( $node, 'automatic' );
    }
);
for ( [ manual => 'f' ], [ automatic => 't' ] ) {
    my ( $table, $is_autovacuum ) = @{$_};
    is( sql( $node, <<"SQL" ), "failsafe|$is_autovacuum", "$table: under the failsafe" );
SELECT outcome, is_autovacuum FROM parvac.history WHERE relid = '$table'::regclass
ORDER BY run_id LIMIT 1
SQL
    is_prefetched( $trace, file_of( $node, $table ), "$table: the scan is prefetched", once => 1 );
}

done_testing();
