# Every kind of index is prefetched, by the process that vacuums it.
# Versions: 15 17 18
use strict;
use warnings;

use DiskSpy    qw(file_of is_prefetched make_cold start_spied_node trace_of traffic_of);
use List::Util qw(any);
use ParvacTest qw(finish_sql last_run sql start_sql wait_until);
use Test::More;
use VacuumControl qw(await_autovacuums hold_indexes leader_of make_due release);

my $node = start_spied_node(
    'indexes',
    'min_parallel_index_scan_size = 20',
    'vacuum_cost_page_miss = 10',
    'vacuum_cost_page_dirty = 0'
);

my %definitions = (
    btree  => '(id) WITH (fillfactor = 10)',
    gist   => '(point(id, id)) WITH (fillfactor = 25, buffering = on)',
    spgist => q{((id || repeat('x', 150)))},
    hash   => '(id) WITH (fillfactor = 10)',
    gin    => '((ARRAY[repeat(id::text, 20)]))',
    brin   => '(padding) WITH (pages_per_range = 1)',
    bloom  => '(id) WITH (length = 1024)',
);
my @kinds = sort keys %definitions;
sql( $node, <<'SQL' . join q{}, map { "CREATE INDEX $_ ON t USING $_ $definitions{$_};" } @kinds );
CREATE EXTENSION bloom;
CREATE UNLOGGED TABLE t WITH (fillfactor = 25, autovacuum_enabled = off) AS
    SELECT id, repeat('x', 450) AS padding FROM generate_series(1, 6000) id;
CREATE INDEX small ON t (id) WHERE id < 100;
SQL
my %files = map { $_ => file_of( $node, $_ ) } @kinds;

my $round = 0;

sub cold_trace {
    my ($vacuum) = @_;
    sql( $node, 'DELETE FROM t WHERE id % 20 = ' . $round++ );
    make_cold($node);
    return trace_of( $node, $vacuum );
}

# A method may pass over its metapage and a few like it, and may come back to a page. BRIN has no
# delay point, so it gets only the first window.
sub are_prefetched {
    my ( $trace, $label, @names ) = @_;
    is_prefetched( $trace, $files{$_}, "$label: $_", in_vain => 4, once => 1 )
      for grep { $_ ne 'brin' } @names;
    cmp_ok( traffic_of( $trace, $files{brin} )->{ahead}, '>=', 32, "$label: brin" );
    return;
}

# Keeps the leader in the index that is too small for a worker, until workers have done so many.
sub hold_leader {
    my ( $start, $count ) = @_;
    my $hold    = hold_indexes( $node, 'small' );
    my $started = $start->();
    my $leader  = leader_of( $node, 't' );
    wait_until( $node,
        "SELECT count(*) >= $count FROM parvac.index_progress WHERE state = 'done' AND worker_pid <> pid"
    );
    release( $node, $hold );
    return ( $started, $leader );
}

sub advised_by_workers {
    my ( $trace, $leader, @names ) = @_;
    return grep {
        any { $_ != $leader }
          @{ traffic_of( $trace, $files{$_} )->{advisers} }
    } @names;
}

my $trace = cold_trace( sub { sql( $node, 'SET vacuum_cost_delay = 1; VACUUM (PARALLEL 0) t' ) } );
are_prefetched( $trace, 'throttled, in the leader', @kinds );

# BRIN reads its pages only in the cleanup, where the leader cannot be held.
my @deleting = grep { $_ ne 'brin' } @kinds;
my ( $started, $leader );
$trace = cold_trace(
    sub {
        ( $started, $leader ) =
          hold_leader( sub { start_sql( $node, 'VACUUM (PARALLEL 2) t' ) }, scalar @deleting );
        finish_sql($started);
    }
);
are_prefetched( $trace, 'unthrottled, in workers', @kinds );
is_deeply( [ advised_by_workers( $trace, $leader, @deleting ) ], \@deleting, 'workers advise' );

# An autovacuum keeps GIN's bulk delete to itself.
my @shared = grep { $_ ne 'gin' } @deleting;
sql( $node, 'ALTER TABLE t SET (autovacuum_parallel_workers = 2)' );
$trace = cold_trace(
    sub {
        ( $started, $leader ) =
          hold_leader( sub { make_due( $node, 't', 'autovacuum_vacuum_cost_delay = 1' ) }, scalar @shared );
        await_autovacuums( $node, $started, 't' );
    }
);
are_prefetched( $trace, 'throttled autovacuum', @kinds );
is_deeply( [ advised_by_workers( $trace, $leader, @shared ) ], \@shared, 'its workers too' );

make_cold($node);
$trace = trace_of( $node, sub { sql( $node, 'VACUUM (PARALLEL 0) t' ) } );
is( last_run( $node, 't', 'index_passes' ), 0, 'without dead rows, there is only the cleanup' );
are_prefetched( $trace, 'cleanup', qw(brin gin gist spgist) );
is( traffic_of( $trace, $files{$_} )->{advised}, 0, "cleanup: no advice for $_, which is not read" )
  for qw(btree hash);

done_testing();
