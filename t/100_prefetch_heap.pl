# Both passes over the heap tell the kernel of the pages that they then read, and of no others.
# Versions: 15 17 18
use strict;
use warnings;

use DiskSpy qw(
  create_paged_table delete_from_pages file_of is_prefetched make_cold passes_are_prefetched
  set_trap start_spied_node trace_of traffic_of wait_for_stall
);
use ParvacFaults qw(disarm);
use ParvacTest   qw(finish_sql last_run major_version sql start_sql);
use Test::More;
use VacuumControl qw(autovacuum leader_of);

my $node = start_spied_node( 'heap', 'vacuum_cost_page_miss = 10', 'vacuum_cost_page_dirty = 0' );
create_paged_table( $node, 't', 5000 );
sql( $node, 'VACUUM t' );
my $heap = file_of( $node, 't' );

# The scan reads through up to 31 all-visible pages, and skips 32 or more.
my $sparse = 'page % 200 < 60 AND page % 200 % 3 = 0 OR page % 200 IN (100, 132, 165)';

sub cold_trace {
    my ($vacuum) = @_;
    make_cold($node);
    return trace_of( $node, ref $vacuum ? $vacuum : sub { sql( $node, $vacuum ) } );
}

sub automatic {
    my ($delay) = @_;
    sql( $node, "ALTER TABLE t SET (autovacuum_vacuum_cost_delay = $delay)" );
    return sub { autovacuum( $node, 't' ) };
}

delete_from_pages( $node, 't', $sparse );
my $trace = cold_trace('SET vacuum_cost_delay = 2; VACUUM t');
passes_are_prefetched( $node, $trace, 't', 'throttled VACUUM' );
cmp_ok( traffic_of( $trace, $heap )->{read}, '<', 4000, 'which skipped many pages' );

delete_from_pages( $node, 't', $sparse );
passes_are_prefetched( $node, cold_trace( automatic(2) ), 't', 'throttled autovacuum' );

delete_from_pages( $node, 't' );
passes_are_prefetched( $node, cold_trace( automatic(0) ), 't', 'unthrottled autovacuum' );

delete_from_pages( $node, 't', $sparse );
passes_are_prefetched( $node, cold_trace('VACUUM (FREEZE) t'),
    't', 'aggressive, of all-visible pages' );

delete_from_pages( $node, 't', $sparse );
passes_are_prefetched( $node, cold_trace('VACUUM (FREEZE) t'), 't', 'aggressive, of frozen pages' );

is_prefetched( cold_trace('VACUUM (DISABLE_PAGE_SKIPPING) t'), $heap, 'DISABLE_PAGE_SKIPPING' );

# At 200 units a second, the disk must not be asked for more than 6 MB at once.
set_trap( $node, 'stall', 't', 20 );
$trace = trace_of(
    $node,
    sub {
        my $job = start_sql(
            $node,
            'SET vacuum_cost_page_miss = 2; SET vacuum_cost_delay = 100; SET vacuum_cost_limit = 20',
            'VACUUM (DISABLE_PAGE_SKIPPING) t'
        );
        wait_for_stall($node);
        sql( $node, 'SELECT pg_cancel_backend(' . leader_of( $node, 't' ) . ')' );
        disarm( $node, 'read.stall' );
        finish_sql($job);
    }
);
my $lead = traffic_of( $trace, $heap )->{lead};
ok( $lead > 0 && $lead < 768, "a slow vacuum keeps only a little ahead: $lead pages" );

sql( $node, <<'SQL' );
CREATE UNLOGGED TABLE narrow AS SELECT id FROM generate_series(1, 300000) id;
CREATE INDEX ON narrow (id) WHERE id % 100 = 0;
DELETE FROM narrow WHERE id % 10 <> 0;
SQL
my $memory = major_version($node) >= 17 ? '96kB' : '1MB';
$trace = cold_trace("SET maintenance_work_mem = '$memory'; VACUUM narrow");
my $rounds = last_run( $node, 'narrow', 'index_passes' );
cmp_ok( $rounds, '>', 1, 'little memory makes several rounds' );
is_prefetched(
    $trace,
    file_of( $node, 'narrow' ),
    'and the prefetch follows them',
    passes => 2 * $rounds
);

subtest 'a long unbroken stretch' => sub {
    create_paged_table( $node, 'long', 12_000 );
    my $file = file_of( $node, 'long' );
    my $scan = sub { sql( $node, 'VACUUM (DISABLE_PAGE_SKIPPING) long' ) };
    make_cold($node);
    cmp_ok( traffic_of( trace_of( $node, $scan, [] ), $file )->{advised},
        '<=', 8192, "is left to the kernel's read-ahead after 64 MB" );
    make_cold($node);
    is_prefetched( trace_of( $node, $scan ), $file, 'unless that falls behind' );
};

done_testing();
