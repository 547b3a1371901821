# A manual vacuum's reader: when there is one, what it loads, and where that is counted.
use strict;
use warnings;

use ParvacFaults qw(arm disarm);
use ParvacTest qw(sql major_version create_bloated_table last_run indexes_are_sound wait_until);
use ReadAhead qw(
  $PAGES $HELD_PAGE $READERS start_reader_node create_uncached_table start_held_scan
  finish_held_scan readers_since sleeping_reader
);
use VacuumControl qw(hold release wait_for_processes poll_is set_rate log_position);
use VacuumCost    qw(pages_touched);
use Test::More;

my $node = start_reader_node('read_ahead');
sql( $node, 'CREATE EXTENSION pg_buffercache' );

# The FROM clause for the buffers of the held page and the next.
sub next_pages {
    my ( $table, $count ) = @_;
    return <<"SQL";
FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('$table') AND relforknumber = 0
AND relblocknumber BETWEEN $HELD_PAGE AND $HELD_PAGE + $count
SQL
}

# The leader wakes it for every eighth page.
sub reader_is_ahead {
    my ($table) = @_;
    return poll_is( $node,
        "SELECT max(relblocknumber) - $HELD_PAGE BETWEEN 25 AND 32 " . next_pages( $table, 100 ),
        't', "$table: the reader keeps up to 256 kB ahead" );
}

sub has_no_reader {
    my ( $label, %args ) = @_;
    create_uncached_table( $node, 'plain', %args );
    my $vacuum = start_held_scan( $node, 'plain', %args );
    my $seen   = sql( $node, "SELECT count(*) $READERS" );
    finish_held_scan( $node, $vacuum );
    is_deeply( [ $seen, readers_since( $node, $vacuum->{position} ) ], [0], "no reader $label" );
    sql( $node, 'DROP TABLE plain' );
    return;
}

if ( major_version($node) >= 18 ) {
    has_no_reader('where the server reads ahead');
    done_testing();
    exit;
}

has_no_reader( 'with PARALLEL 0', options    => 'PARALLEL 0' );
has_no_reader( 'for one index',   indexes    => 1 );
has_no_reader( 'for autovacuum',  autovacuum => 1 );
has_no_reader( "with $_",         before     => "SET $_" )
  for 'max_parallel_maintenance_workers = 0', 'max_parallel_workers = 0',
  'vacuum_cost_delay = 0.1', 'vacuum_cost_page_hit = 0';

for my $persistence ( q{}, 'UNLOGGED' ) {
    my $table = $persistence ? 'unlogged' : 'logged';
    create_uncached_table( $node, $table, persistence => $persistence );
    sql( $node, "DELETE FROM $table WHERE id > 2 * $PAGES - 2000" );
    my $vacuum = start_held_scan( $node, $table, after => 'SHOW vacuum_cost_limit' );
    reader_is_ahead($table);

    my ( $limit, $report ) = finish_held_scan( $node, $vacuum );
    is( $limit, 200, '... the cost limit is as it was' );
    my %read = reverse readers_since( $node, $vacuum->{position} );
    ok( exists $read{vacuum}, '... the second pass has a reader too' );
    like( $report, qr/truncated $PAGES to 7000 pages/, '... no reader prevents the truncation' );
    cmp_ok( abs( last_run( $node, $table, 'cost_spent' ) - pages_touched($report) ),
        '<', 50, '... the ledger and the report agree on the cost' );
    cmp_ok( ( $report =~ /hits, (\d+) (?:misses|reads)/ )[0],
        '>', 2 * ( $PAGES - 2048 ), '... which includes what the reader read' );
    indexes_are_sound( $node, $table, '... and the indexes are sound' );
}

# A checkpoint would skip a buffer that the reader had loaded as unlogged.
create_uncached_table( $node, 'checkpointed' );
my $vacuum = start_held_scan( $node, 'checkpointed' );
reader_is_ahead('checkpointed');
my $next_hold = hold( $node, "SELECT pin_page('checkpointed', $HELD_PAGE + 33)" );
release( $node, $vacuum->{hold} );
wait_until( $node, "SELECT heap_blks_scanned = $HELD_PAGE + 33 FROM pg_stat_progress_vacuum" );
sql( $node, 'CHECKPOINT' );
is( sql( $node, 'SELECT bool_or(isdirty) ' . next_pages( 'checkpointed', 32 ) ),
    'f', '... and a checkpoint writes them once they are pruned' );
release( $node, $next_hold );
finish_held_scan( $node, $vacuum );

create_uncached_table( $node, 'slowed' );
$vacuum = start_held_scan( $node, 'slowed' );
sleeping_reader($node);
set_rate( $node, $vacuum, 1 );
release( $node, $vacuum->{hold} );
wait_for_processes( $node, $vacuum->{pid}, 1, 'VacuumDelay' );
poll_is( $node, "SELECT count(*) $READERS", 0, 'a new limit ends the reader' );
set_rate( $node, $vacuum, 'NULL' );
finish_held_scan( $node, $vacuum );

for my $case ( [ free => 1 ], [ shared => 0 ] ) {
    my ( $core, $readers ) = @{$case};
    create_uncached_table( $node, $core );
    arm( $node, "core.$core" );
    $vacuum    = start_held_scan( $node, $core );
    $next_hold = hold( $node, "SELECT pin_page('$core', 2 * $HELD_PAGE)" );
    sleeping_reader($node);
    release( $node, $vacuum->{hold} );
    wait_until( $node, "SELECT heap_blks_scanned = 2 * $HELD_PAGE FROM pg_stat_progress_vacuum" );
    is( sql( $node, "SELECT count(*) $READERS" ), $readers, "readers left on a $core core" );
    release( $node, $next_hold );
    finish_held_scan( $node, $vacuum );
    disarm( $node, "core.$core" );
}

# The scan stops for each pass over the indexes, and the store of dead rows starts anew.
create_bloated_table( $node, 'passes', indexes => 2, rows => 0 );
sql( $node, <<'SQL' );
ALTER TABLE passes SET (fillfactor = 10);
INSERT INTO passes SELECT id, id, id % 97 FROM generate_series(1, 450000) id;
DELETE FROM passes WHERE id % 10 <> 0;
SQL
my $memory = major_version($node) >= 17 ? '512kB' : '1MB';
my $start  = log_position($node);
sql( $node, "SET log_min_messages = debug1; SET maintenance_work_mem = '$memory'; VACUUM passes" );
like(
    join( q{ }, grep { /\D/ } readers_since( $node, $start ) ),
    qr/scan vacuum.* scan vacuum/,
    'each stretch of a vacuum of several passes has its readers'
);
indexes_are_sound( $node, 'passes', '... and the indexes are sound' );

# The reader has no database in whose statistics it could count its time.
create_uncached_table( $node, 'timed' );
my $read_time = 'SELECT blk_read_time FROM pg_stat_database WHERE datname = current_database()';
$vacuum = start_held_scan( $node, 'timed',
    before => "SET track_io_timing = on; $read_time" );
sleeping_reader($node);
my ( $before, $timings ) = finish_held_scan( $node, $vacuum );
my ($reported) = $timings =~ m{I/O timings: read: ([\d.]+) ms};
poll_is( $node, "SELECT ($read_time) - $before > $reported - 0.01",
    't', q{pg_stat_database has the report's time for reading} );

done_testing();
