# Whatever goes wrong around the prefetch, it leaves no file open and no buffer pinned, and it fails
# no vacuum.
# Versions: 17 18
use strict;
use warnings;

use DiskSpy qw(
  create_paged_table delete_from_pages file_of is_prefetched make_cold passes_are_prefetched
  set_trap start_spied_node trace_of traffic_of wait_for_stall
);
use Fcntl        qw(S_IWUSR);
use ParvacFaults qw(arm disarm);
use ParvacTest   qw(create_bloated_table last_run sql);
use PostgreSQL::Test::Utils qw(slurp_file);
use Session                 ();
use Test::More;
use VacuumControl qw(poll_is);

my $node = start_spied_node( 'faults', 'autovacuum = off' );
sql( $node, 'CREATE EXTENSION pg_buffercache' );
create_paged_table( $node, 't', 800 );
sql( $node, 'CREATE INDEX t_wide ON t (id, padding) WITH (fillfactor = 10)' );
sql( $node, 'VACUUM t' );
create_bloated_table( $node, 'many', rows => 1800, indexes => 70, fillfactor => 10 );

my ( $session, $pid );

sub connect_anew {
    $session = Session->new($node);
    $pid     = $session->run('SELECT pg_backend_pid()');
    return;
}

# The server opens relations for writing. A link in /proc has the mode of its descriptor.
sub advice_files {
    return
      scalar grep { ( readlink($_) // q{} ) =~ m{/base/\d+/\d+} && !( ( lstat $_ )[2] & S_IWUSR ) }
      glob "/proc/$pid/fd/*";
}

sub nothing_is_left {
    my ($label) = @_;
    is( advice_files(), 0, "$label: no file stays open" );
    poll_is( $node, 'SELECT sum(pinning_backends) FROM pg_buffercache',
        0, "$label: no buffer stays pinned" );
    return;
}

sub error_of {
    my ($code) = @_;
    return eval { $code->(); 1 } ? q{} : $@;
}

delete_from_pages( $node, 't' );
make_cold($node);
connect_anew();

# The second heap pass is the second to read a page.
my @passes = (
    [ 'the heap scan',        't',      qr/while scanning/ ],
    [ 'the index pass',       't_wide', qr/while vacuuming index "t_wide"/ ],
    [ 'the second heap pass', 't',      qr/while vacuuming (?:block \d+ of )?relation/, 'read.spare' ],
);
arm( $node, 'disk.slow' );
for (@passes) {
    my ( $pass, $relation, $context, @triggers ) = @{$_};

    set_trap( $node, 'fail', $relation, 400 );
    arm( $node, @triggers );
    like(
        error_of( sub { $session->run('VACUUM (PARALLEL 0) t') } ),
        qr/could not read block.*$context/s,
        "an error in $pass"
    );
    disarm( $node, 'read.fail' );
    nothing_is_left("an error in $pass");

    set_trap( $node, 'stall', $relation, 500 );
    arm( $node, @triggers );
    $session->send_message( 'Q', "VACUUM (PARALLEL 0) t\0" );
    wait_for_stall($node);
    is( advice_files(), 1, "$pass has one file open for advice" );
    sql( $node, "SELECT pg_cancel_backend($pid)" );
    disarm( $node, 'read.stall' );
    like(
        error_of( sub { $session->read_answer('vacuuming') } ),
        qr/canceling statement.*$context/s,
        "a cancel in $pass"
    );
    nothing_is_left("a cancel in $pass");
} continue {
    delete_from_pages( $node, 't' );
}
disarm( $node, 'disk.slow' );

my $trace = trace_of( $node, sub { $session->run('VACUUM (PARALLEL 0) t') } );
is_prefetched( $trace, file_of( $node, 't' ), "the session's next vacuum prefetches again" );
nothing_is_left('a whole vacuum');

delete_from_pages( $node, 't' );
$trace = trace_of( $node, sub { $session->run('VACUUM (PARALLEL 1) t') }, ['advice.fail'] );
cmp_ok( traffic_of( $trace, file_of( $node, $_ ) )->{advised}, '>', 0, "advice for $_ fails" )
  for qw(t t_wide);
is( last_run( $node, 't', 'outcome, index_passes' ), 'completed|1', 'and the vacuum completes' );
nothing_is_left('failed advice');

delete_from_pages( $node, 't' );
undef $session;
make_cold( $node, 'max_files_per_process = 64', 'shared_buffers = 128kB' );
connect_anew();

$trace = trace_of( $node, sub { $session->run('VACUUM (PARALLEL 0) t') } );
passes_are_prefetched( $node, $trace, 't', 'the least shared_buffers' );

$trace = trace_of( $node, sub { $session->run('VACUUM (PARALLEL 0) many') } );
is( scalar( grep { traffic_of( $trace, file_of( $node, "many_c$_" ) )->{advised} } 1 .. 70 ),
    70, 'with more indexes than the process may have files, each gets advice' );
is( last_run( $node, 'many', 'outcome, index_passes' ), 'completed|1', 'and the vacuum completes' );
nothing_is_left('the least max_files_per_process');

unlike( slurp_file( $node->logfile ), qr/WARNING|out of file descriptors/, 'nothing was amiss' );

done_testing();
