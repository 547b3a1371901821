# A large vacuum gets a larger ring, within an eighth of shared_buffers, unless somebody has chosen
# its size. The ring shows in how many of a table's pages a vacuum leaves in shared buffers.
# Versions: 15 16 18
use strict;
use warnings;

use DiskSpy      qw(file_of make_cold set_trap start_spied_node wait_for_stall);
use ParvacFaults qw(disarm);
use ParvacTest   qw(create_bloated_table finish_sql last_run major_version set_conf sql start_sql wait_until);
use Test::More;
use VacuumControl qw(
  autovacuum await_autovacuums leader_of log_position log_since make_due stop_supervisor
  wait_for wait_for_run
);

my $node = start_spied_node( 'ring', 'shared_buffers = 64MB' );
sql( $node, 'CREATE EXTENSION pg_buffercache' );
my $version      = major_version($node);
my $page_size    = sql( $node, 'SHOW block_size' );
my $eighth       = 8 * 1024 * 1024 / $page_size;
my $servers_ring = ( $version >= 17 ? 2048 : 256 ) * 1024 / $page_size;

# A table with one dead row, and then pages that nobody has read yet.
my $tables = 0;

sub new_table {
    my ($pages) = @_;
    my $table = 't' . ++$tables;
    sql( $node, <<"SQL" );
CREATE TABLE $table WITH (vacuum_truncate = off) AS SELECT 1 AS id;
DELETE FROM $table;
SQL
    truncate file_of( $node, $table ), ( $pages // 3000 ) * $page_size
      or die "could not extend $table: $!";
    return $table;
}

# Without the first page of the heap and of each index, which may have been there before.
sub buffers_of {
    my ($table) = @_;
    return sql( $node, <<"SQL" );
SELECT count(*) FROM pg_buffercache JOIN pg_class USING (relfilenode)
WHERE relname ~ '^$table(_|\$)' AND relforknumber = 0 AND relblocknumber > 0
SQL
}

sub ring_of {
    my ( $command, $pages ) = @_;
    my $table = new_table($pages);
    $command eq 'autovacuum' ? autovacuum( $node, $table ) : sql( $node, "$command $table" );
    return buffers_of($table);
}

sub ring_at_full_boost {
    my $table = new_table();
    set_trap( $node, 'stall', $table, 50 );
    my $mark = make_due( $node, $table );
    wait_for_stall($node);

    # In the log, since sessions that asked the view would be a load that can end the boost.
    # Twice, since it is logged before it applies.
    my $position = log_position($node);
    wait_for( 'the full boost', sub { log_since( $node, $position ) =~ /boost 3[.]00.*boost 3[.]00/s } );
    disarm( $node, 'read.stall' );
    wait_for( 'its end', sub { log_since( $node, $position ) =~ /automatic vacuum of table "[^"]*[.]$table"/ } );
    await_autovacuums( $node, $mark, $table );
    return buffers_of($table);
}

# An autovacuum then gets no boost.
sub ring_without_supervisor {
    wait_until( $node, 'SELECT boost = 1 FROM parvac.pace' );
    my $supervisor = stop_supervisor($node);
    my $ring = eval { ring_of('autovacuum') } // $@;
    kill 'CONT', $supervisor;
    return $ring;
}

# What a vacuum holds is kept from other vacuums, whether it uses it or not.
sub uses_and_holds {
    my ( $vacuum, $pages, $label ) = @_;
    my $position = log_position($node);
    my $used     = $vacuum->();
    my ($held)   = log_since( $node, $position ) =~ /parvac's ring: (\d+)/;
    return is_deeply( [ $used, $held // $servers_ring ], [ $pages, $pages ], $label );
}

sub is_enlarged {
    my ( $ring, $label ) = @_;
    return ok( $ring > 2 * $servers_ring && $ring <= $eighth, "$label: $ring pages" );
}

is_enlarged( ring_of('VACUUM'),     'a large VACUUM has a larger ring' );
is_enlarged( ring_of('autovacuum'), 'so has an autovacuum' );
is( ring_of( 'VACUUM', 600 ), $servers_ring, "a small one keeps the server's" );

# 100,000 units a second read 250 pages in 5 ms.
my $for_rate = $servers_ring > 250 ? $servers_ring : 250;
is( ring_of('SET vacuum_cost_delay = 2; VACUUM'), $for_rate, 'a throttled one has no more than its rate needs' );
set_conf( $node, autovacuum_vacuum_cost_delay => 2 );
is( ring_of('autovacuum'), $for_rate, 'nor has a throttled autovacuum' );
set_conf( $node, 'parvac.autovacuum_max_boost' => 3, log_min_messages => 'debug2' );
uses_and_holds( \&ring_at_full_boost, 750, 'unless it is boosted' );
is( ring_without_supervisor(), $for_rate, 'a boost that is only allowed does not count' );
uses_and_holds( sub { ring_of('SET vacuum_cost_delay = 2; VACUUM') }, $for_rate, 'a manual one is never boosted' );
set_conf( $node, 'parvac.max_cost_rate' => 200_000 );
uses_and_holds( \&ring_at_full_boost, 500, 'nor one beyond the ceiling' );
set_conf( $node, 'parvac.max_cost_rate' => undef );
my $with_own_limit = new_table();
sql( $node, "ALTER TABLE $with_own_limit SET (autovacuum_vacuum_cost_limit = 200)" );
uses_and_holds( sub { autovacuum( $node, $with_own_limit ); buffers_of($with_own_limit) },
    $for_rate, 'nor one with a limit of its own' );
set_conf( $node, 'parvac.autovacuum_max_boost' => undef, log_min_messages => undef );
set_conf( $node, autovacuum_vacuum_cost_delay  => 0 );

for my $ending (qw(cancel terminate)) {
    my $table = new_table();
    set_trap( $node, 'stall', $table, 1500 );
    my $job = start_sql( $node, "VACUUM $table" );
    wait_for_stall($node);
    cmp_ok(
        buffers_of($table) + ring_of('VACUUM'),
        '<=',
        $eighth + $servers_ring,
        'two vacuums do not both get an eighth'
    );
    sql( $node, "SELECT pg_${ending}_backend(" . leader_of( $node, $table ) . ')' );
    disarm( $node, 'read.stall' );
    finish_sql($job);
    wait_for_run( $node, $table );
    is_enlarged( ring_of('VACUUM'), "after pg_${ending}_backend, the next has the pages" );
}

SKIP: {
    skip 'the size can be chosen from 16 on', 4 if $version < 16;
    my $default = sql( $node, 'SHOW vacuum_buffer_usage_limit' );
    is( ring_of("VACUUM (BUFFER_USAGE_LIMIT '$default')"),
        $servers_ring, 'BUFFER_USAGE_LIMIT is kept, even at the default' );
    is( ring_of('VACUUM (BUFFER_USAGE_LIMIT 0)'), 2999, 'and at 0 there is no ring' );
    is( ring_of("SET vacuum_buffer_usage_limit = '$default'; VACUUM"),
        $servers_ring, "so is a session's vacuum_buffer_usage_limit" );
    set_conf( $node, vacuum_buffer_usage_limit => $default );
    is( ring_of('autovacuum'), $servers_ring, "and the server's, by autovacuum" );
    set_conf( $node, vacuum_buffer_usage_limit => undef );
}

# Each index is larger than the eighth.
create_bloated_table( $node, 'indexed', rows => 45_000, indexes => 3, fillfactor => 10 );
sql( $node, 'ALTER TABLE indexed SET (autovacuum_parallel_workers = 2)' );
make_cold($node);
autovacuum( $node, 'indexed' );
is( last_run( $node, 'indexed', 'workers_launched' ), 2, 'a vacuum with two workers' );
cmp_ok( buffers_of('indexed'), '<=', $eighth, 'has an eighth for all three rings' );

my $position = log_position($node);
set_conf( $node, log_min_messages => 'debug1' );
sql( $node, 'DELETE FROM indexed WHERE id % 3 = 1' );
autovacuum( $node, 'indexed' );
my ( $leaders, $workers ) = log_since( $node, $position ) =~ /parvac's ring: (\d+) pages, and (\d+) for each of 2/;
cmp_ok( $leaders, '>=', 2 * $workers,  'of which the leader has most, for the heap' );
cmp_ok( $workers, '>=', $servers_ring, "and no worker less than the server's" );

# Before 16, an autovacuum reads no new settings in the middle of a table.
for my $at_first ( $version >= 16 ? ( 0, 1 ) : () ) {
    sql( $node, "DELETE FROM indexed WHERE id % 12 = 2 + 3 * $at_first" );
    set_conf( $node, 'parvac.autovacuum_max_parallel_workers' => $at_first );
    make_cold($node);
    set_trap( $node, 'stall', 'indexed', 50 );
    my $mark = make_due( $node, 'indexed' );
    wait_for_stall($node);
    set_conf( $node, 'parvac.autovacuum_max_parallel_workers' => 2 );
    disarm( $node, 'read.stall' );
    await_autovacuums( $node, $mark, 'indexed' );
    is( last_run( $node, 'indexed', 'workers_launched' ), 2, "a reload raises the workers from $at_first" );
    cmp_ok( buffers_of('indexed'), '<=', $eighth + 2 * $servers_ring, "and adds no more than the server's rings" );
}

# With so many buffers, a scan on 18 may pin more of them than the server's ring has.
$node->append_conf( 'postgresql.conf', "shared_buffers = 512MB\neffective_io_concurrency = 200" );
set_conf( $node, 'parvac.autovacuum_max_boost' => 20, autovacuum_vacuum_cost_delay => 2, log_min_messages => undef );
make_cold($node);
cmp_ok( ring_without_supervisor(), '<', 600, 'a scan stays within a ring that is used in part' );

SKIP: {
    skip 'a scan pins pages ahead from 18 on', 1 if $version < 18;
    set_conf( $node, maintenance_io_concurrency => 1 );
    my $supervisor = stop_supervisor($node);
    my $table      = new_table();
    set_trap( $node, 'stall', $table, 50 );
    my $mark = make_due( $node, $table );
    wait_for_stall($node);
    set_conf( $node, maintenance_io_concurrency => 15 );
    disarm( $node, 'read.stall' );
    await_autovacuums( $node, $mark, $table );
    kill 'CONT', $supervisor;
    cmp_ok( buffers_of($table), '>=', 2 * 16 * 16, 'after a reload it has room for scans that pin more' );
}

done_testing();
