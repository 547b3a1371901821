# Nothing depends on a vacuum's reader, and the reader is in nobody's way.
# Versions: 15 17
use strict;
use warnings;

use ParvacFaults qw(arm disarm consume_xids);
use ParvacTest   qw(
  sql start_sql finish_sql major_version wait_until set_conf last_run escaped_module
);
use ReadAhead qw(
  $PAGES $HELD_PAGE $READERS start_reader_node create_uncached_table start_held_scan
  finish_held_scan readers_since sleeping_reader
);
use VacuumControl qw(hold release leader_of wait_for poll_is log_position log_since);
use Test::More;

my $node = start_reader_node( 'reader_faults', 'autovacuum_freeze_max_age = 100000',
    'vacuum_failsafe_age = 0' );
plan skip_all => 'the server reads ahead by itself' if major_version($node) >= 18;

for my $signal (qw(cancel terminate)) {
    create_uncached_table( $node, "reader_$signal" );
    my $vacuum = start_held_scan( $node, "reader_$signal" );
    sql( $node, "SELECT pg_${signal}_backend(" . sleeping_reader($node) . ')' );
    poll_is( $node, "SELECT count(*) $READERS", 0, "$signal ends a reader" );
    my ( undef, $report ) = finish_held_scan( $node, $vacuum );
    like( $report, qr/tuples: $PAGES removed/, '... and not its vacuum' );

    create_uncached_table( $node, "leader_$signal" );
    $vacuum = start_held_scan( $node, "leader_$signal", after => 'SHOW vacuum_cost_limit' );
    sleeping_reader($node);
    sql( $node, "SELECT pg_${signal}_backend($vacuum->{pid})" );
    poll_is( $node, "SELECT count(*) $READERS", 0, "$signal of a vacuum ends its reader" );
    my ($limit) = finish_held_scan( $node, $vacuum );
    is( $limit, 200, '... and the cost limit is back' ) if $signal eq 'cancel';
}

# The server would wait for the read itself, and might then find the page still pinned.
for my $ending (qw(resumes fails)) {
    create_uncached_table( $node, $ending );
    arm( $node, 'reader.stall' );
    my $position = log_position($node);
    my $hold     = hold( $node, "SELECT pin_page('$ending', $HELD_PAGE)" );
    my $job      = start_sql( $node, "VACUUM (FREEZE, VERBOSE) $ending" );
    my $leader   = leader_of( $node, $ending );
    wait_until( $node, "SELECT count(*) = 1 $READERS AND wait_event = 'DataFileRead'" );
    release( $node, $hold );
    poll_is(
        $node,       "SELECT wait_event FROM pg_stat_activity WHERE pid = $leader",
        'Extension', 'the leader waits until a stalled reader lets go of the page'
    );

    arm( $node, 'reader.fail' ) if $ending eq 'fails';
    disarm( $node, 'reader.stall' );
    like( ( finish_sql($job) )[1], qr/tuples: $PAGES removed/, "... and goes on when it $ending" );
    is( log_since( $node, $position ) =~ /ERROR: +could not read/ ? 'fails' : 'resumes',
        $ending, '... as the log shows' );
}
disarm( $node, 'reader.fail' );

create_uncached_table( $node, 'unforked' );
my $trigger = $node->data_dir . '/fork.fail';
my $start   = log_position($node);
my $job =
  start_sql( $node, 'SET log_min_messages = debug1', "\\! touch '$trigger'", 'VACUUM unforked' );
finish_sql($job);
disarm( $node, 'fork.fail' );
is( ( readers_since( $node, $start ) )[0],    0,           'a reader cannot start' );
is( last_run( $node, 'unforked', 'outcome' ), 'completed', '... and its vacuum goes on' );

create_uncached_table( $node, 'damaged' );
my $path = $node->data_dir . q{/} . sql( $node, q{SELECT pg_relation_filepath('damaged')} );
set_conf( $node, zero_damaged_pages => 'on' );
$node->stop;
open my $file, '+<', $path or die "could not open $path: $!";
seek $file, ( $HELD_PAGE + 20 ) * 8192, 0 or die "could not seek in $path: $!";
print {$file} "\xff" x 24;
close $file or die "could not write $path: $!";
$node->start;
my $vacuum = start_held_scan( $node, 'damaged', before => 'SET zero_damaged_pages = off' );
wait_for( 'the damaged page', sub { log_since( $node, $vacuum->{position} ) =~ /invalid page/ } );
like(
    ( finish_held_scan( $node, $vacuum ) )[1],
    qr/ERROR: +invalid page/,
    'a reader does not zero a damaged page that the session would not'
);
sql( $node, 'DROP TABLE damaged' );

# The sessions belong to the owner, who is no superuser.
sql( $node, 'CREATE ROLE owner LOGIN; CREATE DATABASE doomed OWNER owner' );
my $module = escaped_module('pin_page');
$node->safe_psql( 'doomed', <<"SQL" );
CREATE FUNCTION pin_page(regclass, int) RETURNS void AS '$module' LANGUAGE C;
SET ROLE owner;
CREATE TABLE t (id int PRIMARY KEY, copy int UNIQUE, padding text) WITH (fillfactor = 10);
INSERT INTO t SELECT id, id, repeat('x', 450) FROM generate_series(1, $PAGES) id;
SQL
my @jobs = start_sql( $node, '\\c doomed owner', 'BEGIN',
    "SELECT pin_page('t', $HELD_PAGE), pg_sleep(3600)" );
wait_until( $node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'} );
push @jobs, start_sql( $node, '\\c doomed owner', 'VACUUM (FREEZE) t' );
sleeping_reader($node);
is( ( finish_sql( start_sql( $node, 'SET ROLE owner', 'DROP DATABASE doomed WITH (FORCE)' ) ) )[1],
    q{}, q{a database's owner can drop it by force} );
sql( $node, 'DROP DATABASE IF EXISTS doomed WITH (FORCE)' );
finish_sql($_) for @jobs;

create_uncached_table( $node, 'old' );
$vacuum = start_held_scan( $node, 'old', options => 'PROCESS_TOAST off' );
sleeping_reader($node);
my $next_hold = hold( $node, "SELECT pin_page('old', $HELD_PAGE + 500)" );
consume_xids( $node, 110_000, 'SELECT 1' );
release( $node, $vacuum->{hold} );
wait_until( $node, "SELECT heap_blks_scanned = $HELD_PAGE + 500 FROM pg_stat_progress_vacuum WHERE pid = $vacuum->{pid}" );
is( sql( $node, "SELECT count(*) $READERS" ), 0, 'the failsafe ends the reader' );
release( $node, $next_hold );
my @warnings = ( finish_held_scan( $node, $vacuum ) )[1] =~ /WARNING: +(\w+ \w+)/g;
is_deeply( \@warnings, ['bypassing nonessential'], 'the failsafe leaves no pin behind' );

done_testing();
