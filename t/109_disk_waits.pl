# A vacuum notices that it waits for the disk: it plans more workers, and its history says so.
# Versions: any
use strict;
use warnings;

use DiskSpy    qw(make_cold start_spied_node trace_of);
use ParvacTest qw(create_bloated_table last_run sql);
use Test::More;

my $node = start_spied_node( 'waits', 'shared_buffers = 64MB', 'autovacuum = off' );
for my $table (qw(warm cold unthrottled)) {
    create_bloated_table( $node, $table, rows => 40_000, indexes => 3 );
}

# At 25,000 units a second, one process that does not wait keeps up with the budget.
my $throttle = 'SET vacuum_cost_delay = 8; SET vacuum_cost_page_dirty = 0';

# A disk that no advice helps.
sub vacuum_slowly {
    my ($commands) = @_;
    trace_of( $node, sub { sql( $node, $commands ) }, [qw(disk.slow advice.fail)] );
    return;
}

vacuum_slowly("$throttle; VACUUM warm");
is( last_run( $node, 'warm', 'workers_planned, serial_reason' ),
    '0|budget', 'in shared buffers, a throttled vacuum needs no workers' );

make_cold($node);
vacuum_slowly("$throttle; VACUUM cold");
cmp_ok( last_run( $node, 'cold', 'workers_launched' ), '>', 0, 'on a slow disk it takes some' );

vacuum_slowly('VACUUM unthrottled');
is( last_run( $node, 'unthrottled', 'limited_by' ), 'disk', 'without a limit, the disk limits it' );

done_testing();
