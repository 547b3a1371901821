# With a larger ring, a vacuum's changes stay longer in memory before their WAL is flushed. After a
# crash in any pass, and on a standby, the indexes are sound.
# Versions: any
use strict;
use warnings;

use DiskSpy      qw(file_of make_cold set_trap start_spied_node trace_of traffic_of wait_for_stall);
use ParvacFaults qw(arm disarm);
use ParvacTest   qw(finish_sql last_run sql start_sql);
use PostgreSQL::Test::Cluster;
use Shapes qw(each_method kinds load_shapes);
use Test::More;

my $node = start_spied_node(
    'primary',
    'shared_buffers = 64MB',
    'autovacuum = off',
    'wal_level = replica',
    'max_wal_senders = 4',
    'wal_keep_size = 1GB',
    'wal_retrieve_retry_interval = 50ms'
);
load_shapes($node);
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup( $node, 'base', has_streaming => 1 );
$standby->start;

my $kinds = kinds( 'sparse', each_method() );
sql( $node, <<"SQL" );
CALL create_shape('t', $kinds, 12000, '', 'WITH (fillfactor = 10, vacuum_truncate = off)');
DELETE FROM t WHERE id % 3 = 0;
SQL
make_cold($node);

my $vacuum   = 'VACUUM (PARALLEL 2) t';
my $problems = q{SELECT index_problems('t')};

# The second heap pass is the second to read a page.
for ( [ 't', 1500 ], [ 't_sparse_1', 200 ], [ 't', 1500, 'read.spare' ] ) {
    my ( $relation, $block, @triggers ) = @{$_};
    my $file = file_of( $node, $relation );
    my $phase;
    set_trap( $node, 'stall', $relation, $block );
    arm( $node, @triggers );
    my $trace = trace_of(
        $node,
        sub {
            my $job = start_sql( $node, $vacuum );
            wait_for_stall($node);
            $phase = sql( $node, 'SELECT phase FROM pg_stat_progress_vacuum' );
            $node->stop('immediate');
            finish_sql($job);
        }
    );
    disarm( $node, 'read.stall' );
    cmp_ok( traffic_of( $trace, $file )->{advised}, '>', 0, "a crash while prefetching and $phase" );

    # The second start empties the buffers that recovery filled.
    make_cold($node) for 1 .. 2;
}

# Slots that the interrupted pass freed come into use.
sql( $node, q{CALL refill('t')} );
is( sql( $node, $problems ), q{}, 'after the crashes, the indexes are sound' );

sql( $node, 'DELETE FROM t WHERE id % 3 = 1' );
make_cold($node);
my $trace = trace_of( $node, sub { sql( $node, $vacuum ) } );
cmp_ok( traffic_of( $trace, file_of( $node, 't' ) )->{ahead}, '>', 0, 'a whole vacuum prefetches' );
is( last_run( $node, 't', 'outcome, workers_launched > 0' ), 'completed|t', 'and has workers' );
sql( $node, q{CALL refill('t')} );
$node->wait_for_catchup($standby);
is( sql( $standby, $problems ), q{}, 'the standby that replayed all this has sound indexes' );

done_testing();
