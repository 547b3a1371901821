# A manual vacuum's reader: when there is one, what it loads, and that nothing depends on it.
use strict;
use warnings;

use ParvacFaults qw(arm disarm restart_with_failing_calls);
use ParvacTest qw(
  sql start_sql finish_sql major_version create_bloated_table last_run indexes_are_sound wait_until
);
use VacuumControl qw(
  start_controlled_node make_due hold release leader_of wait_for_processes wait_for poll_is set_rate
  log_position log_since
);
use VacuumCost qw(pages_touched);
use Test::More;

my $node = start_controlled_node( 'read_ahead', 'shared_buffers = 16MB', 'vacuum_cost_limit = 200' );
sql( $node, 'CREATE EXTENSION pg_buffercache' );
restart_with_failing_calls($node);

# A reader starts after 2,048 pages, and is not yet judged by its first 1,024.
my $pages     = 8000;
my $held_page = 2500;
my $reader    = q{FROM pg_stat_activity WHERE backend_type = 'parvac reader'};

# Two rows a page, of which the first is dead. Only the last pages stay in shared buffers.
sub create_table {
    my ( $table, %args ) = @_;
    my $persistence = $args{persistence} // q{};
    my $indexes     = join "\n",
      map { "CREATE INDEX ${table}_c$_ ON $table (c$_);" } 1 .. $args{indexes} // 2;
    sql( $node, <<"SQL" );
CREATE $persistence TABLE $table (id int, c1 int, c2 int)
    WITH (autovacuum_enabled = off, fillfactor = 10);
ALTER TABLE $table ADD padding text DEFAULT repeat('x', 300);
INSERT INTO $table SELECT id, id, id % 97 FROM generate_series(1, 2 * $pages) id;
ALTER TABLE $table DROP padding;
$indexes
DELETE FROM $table WHERE id % 2 = 1;
SELECT count(*) FROM $table;
SQL
    return;
}

# Returns once the heap scan waits for a pin, as it does for a page that it must freeze.
sub start_held {
    my ( $table, %args ) = @_;
    my $vacuum = { table => $table, position => log_position($node) };
    $vacuum->{hold} = hold( $node, "SELECT pin_page('$table', $held_page)" );
    if ( $args{autovacuum} ) {
        make_due( $node, $table, 'autovacuum_freeze_min_age = 0', 'autovacuum_freeze_table_age = 0' );
    }
    else {
        my $options = $args{options} // 'PARALLEL 1';
        $vacuum->{job} = start_sql(
            $node,
            'SET log_min_messages = debug1',
            $args{before} // (),
            "VACUUM (FREEZE, VERBOSE, $options) $table",
            $args{after} // ()
        );
    }
    $vacuum->{pid} = leader_of( $node, $table );
    wait_for_processes( $node, $vacuum->{pid}, 1, 'BufferPin' );
    return $vacuum;
}

sub finish_held {
    my ($vacuum) = @_;
    release( $node, $vacuum->{hold} );
    return finish_sql( $vacuum->{job} ) if $vacuum->{job};
    wait_until( $node, "SELECT count(*) = 0 FROM parvac.activity WHERE pid = $vacuum->{pid}" );
    return;
}

sub readers_since {
    my ($position) = @_;
    return log_since( $node, $position ) =~ /reader read (\d+) pages for the heap (\w+)/g;
}

sub sleeping_reader {
    return wait_for( 'a reader', sub { sql( $node, "SELECT pid $reader AND wait_event = 'Extension'" ) } );
}

# The highest of the next hundred pages that is in shared buffers.
sub loaded_up_to {
    my ($table) = @_;
    return <<"SQL";
SELECT max(relblocknumber) - $held_page FROM pg_buffercache
WHERE relfilenode = pg_relation_filenode('$table') AND relforknumber = 0
  AND relblocknumber BETWEEN $held_page AND $held_page + 100
SQL
}

sub has_no_reader {
    my ( $label, %args ) = @_;
    create_table( 'plain', %args );
    my $vacuum = start_held( 'plain', %args );
    my $seen   = sql( $node, "SELECT count(*) $reader" );
    finish_held($vacuum);
    is_deeply( [ $seen, readers_since( $vacuum->{position} ) ], [0], "no reader $label" );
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
    create_table( $table, persistence => $persistence );
    sql( $node, "DELETE FROM $table WHERE id > 2 * $pages - 2000" );
    my $vacuum = start_held( $table, after => 'SHOW vacuum_cost_limit' );
    poll_is( $node, loaded_up_to($table), 32, "$table: the reader keeps 256 kB ahead" );

    my ( $limit, $report ) = finish_held($vacuum);
    is( $limit, 200, '... the cost limit is as it was' );
    my %read = reverse readers_since( $vacuum->{position} );
    ok( exists $read{vacuum}, '... the second pass has a reader too' );
    like( $report, qr/truncated $pages to 7000 pages/, '... no reader keeps the table from shrinking' );
    cmp_ok( abs( last_run( $node, $table, 'cost_spent' ) - pages_touched($report) ),
        '<', 50, '... the ledger and the report agree on the cost' );
    cmp_ok( ( $report =~ /hits, (\d+) (?:misses|reads)/ )[0],
        '>', 2 * ( $pages - 2048 ), '... which includes what the reader read' );
    indexes_are_sound( $node, $table, '... and the indexes are sound' );
}

# A checkpoint would skip a buffer that the reader had loaded as unlogged.
create_table('crashed');
my $vacuum = start_held('crashed');
poll_is( $node, loaded_up_to('crashed'), 32, 'the reader has loaded the next pages' );
my $next_hold = hold( $node, "SELECT pin_page('crashed', $held_page + 33)" );
release( $node, $vacuum->{hold} );
wait_until( $node, "SELECT heap_blks_scanned = $held_page + 33 FROM pg_stat_progress_vacuum" );
sql( $node, 'CHECKPOINT' );
is( sql( $node, loaded_up_to('crashed') =~ s/100$/32 AND isdirty/r ),
    q{}, '... and a checkpoint writes them once they are pruned' );
release( $node, $next_hold );
finish_held($vacuum);

for my $signal (qw(cancel terminate)) {
    create_table("reader_$signal");
    $vacuum = start_held("reader_$signal");
    sql( $node, "SELECT pg_${signal}_backend(" . sleeping_reader() . ')' );
    poll_is( $node, "SELECT count(*) $reader", 0, "$signal ends a reader" );
    like( ( finish_held($vacuum) )[1], qr/tuples: $pages removed/, '... and not its vacuum' );

    create_table("leader_$signal");
    $vacuum = start_held( "leader_$signal", after => 'SHOW vacuum_cost_limit' );
    sleeping_reader();
    sql( $node, "SELECT pg_${signal}_backend($vacuum->{pid})" );
    poll_is( $node, "SELECT count(*) $reader", 0, "$signal of a vacuum ends its reader" );
    is( ( finish_held($vacuum) )[0], $signal eq 'cancel' ? 200 : q{}, '... and the cost limit is back' );
}

create_table('slowed');
$vacuum = start_held('slowed');
sleeping_reader();
set_rate( $node, $vacuum, 1 );
release( $node, $vacuum->{hold} );
wait_for_processes( $node, $vacuum->{pid}, 1, 'VacuumDelay' );
poll_is( $node, "SELECT count(*) $reader", 0, 'a new limit ends the reader' );
set_rate( $node, $vacuum, 'NULL' );
finish_held($vacuum);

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
    join( q{ }, grep { /\D/ } readers_since($start) ),
    qr/scan vacuum.* scan vacuum/,
    'each stretch of a vacuum of several passes has its readers'
);
indexes_are_sound( $node, 'passes', '... and the indexes are sound' );

# The server would wait for the read itself, and might then find the page still pinned.
for my $ending (qw(resumes fails)) {
    create_table($ending);
    arm( $node, 'reader.stall' );
    my $position = log_position($node);
    my $hold     = hold( $node, "SELECT pin_page('$ending', $held_page)" );
    my $job      = start_sql( $node, "VACUUM (FREEZE, VERBOSE) $ending" );
    my $leader   = leader_of( $node, $ending );
    wait_until( $node, "SELECT count(*) = 1 $reader AND wait_event = 'DataFileRead'" );
    release( $node, $hold );
    poll_is(
        $node,       "SELECT wait_event FROM pg_stat_activity WHERE pid = $leader",
        'Extension', 'the leader waits until a stalled reader lets go of the page'
    );

    arm( $node, 'reader.fail' ) if $ending eq 'fails';
    disarm( $node, 'reader.stall' );
    like( ( finish_sql($job) )[1], qr/tuples: $pages removed/, "... and goes on when it $ending" );
    is( log_since( $node, $position ) =~ /ERROR: +could not read/ ? 'fails' : 'resumes',
        $ending, '... as the log shows' );
}
disarm( $node, 'reader.fail' );

create_table('unforked');
my $trigger = $node->data_dir . '/fork.fail';
my $report  = (
    finish_sql( start_sql( $node, "\\! touch '$trigger'", 'VACUUM (VERBOSE) unforked' ) )
)[1];
disarm( $node, 'fork.fail' );
like( $report, qr/tuples: $pages removed/, 'a reader that cannot start does not stop its vacuum' );

done_testing();
