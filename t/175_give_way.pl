# Who flushes a boosted vacuum's WAL, and whether clients may take its core.
# Versions: 15 18
use strict;
use warnings;

use Crowding                qw(add_waiting_client remove_waiting_client start_crowded_node wait_for_boost);
use List::Util              qw(first);
use ParvacTest              qw(poll set_conf sql);
use PostgreSQL::Test::Utils qw(slurp_file);
use Queue                   qw(use_xids);
use VacuumControl           qw(leader_of make_due poll_is);
use Test::More;

my $MEGABYTE = 2**20;

# The tables and their WAL fit in the buffers, so nothing but a flush makes the vacuum write.
my $node = start_crowded_node(
    'give_way',
    'shared_buffers = 256MB',
    'wal_buffers = 64MB',
    'wal_writer_delay = 10s',
    'autovacuum_vacuum_cost_delay = 100',
    'autovacuum_vacuum_cost_limit = 40',
    'autovacuum_freeze_max_age = 200000',
    'vacuum_failsafe_age = 0'
);
sql( $node, <<"SQL" ) for qw(t risky);
CREATE TABLE $_ (id int, padding char(1000)) WITH (autovacuum_enabled = off);
INSERT INTO $_ SELECT generate_series(1, 7 * 8000), '';
DELETE FROM $_ WHERE id % 7 = 0;
SQL
sql( $node, 'CHECKPOINT' );

my $client = add_waiting_client($node);
make_due( $node, 't' );
my $leader = leader_of( $node, 't' );

# On 15 the vacuum's own settings stay as they were.
set_conf( $node, autovacuum_vacuum_cost_limit => 3, 'parvac.autovacuum_max_boost' => 10 );

sub writes_of {
    my ($pid) = @_;
    return { slurp_file("/proc/$pid/io") =~ /^(wchar|syscw): (\d+)/gm };
}

# Left to itself, the WAL writer writes ten seconds' worth at once.
sub has_written_in_steps {
    my ( $pid, $before ) = @_;
    my $now   = writes_of($pid);
    my $bytes = $now->{wchar} - $before->{wchar};
    return $bytes > 3 * $MEGABYTE && $bytes < 2 * $MEGABYTE * ( $now->{syscw} - $before->{syscw} );
}

sub wal_is_written_by {
    my ( $expected, $clients, $label ) = @_;
    my %pids = ( vacuum => $leader, 'WAL writer' => sql( $node, q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'} ) );
    wait_for_boost( $node, $clients, 10 ) for 1 .. 2;
    my %before = map { $_ => writes_of( $pids{$_} ) } keys %pids;
    my $writer = poll( sub { first { has_written_in_steps( $pids{$_}, $before{$_} ) } keys %pids } );
    return is( $writer, $expected, $label );
}

sub slice_of {
    my ($pid) = @_;
    return -e "/proc/$pid/sched" && slurp_file("/proc/$pid/sched") =~ /^se[.]slice\s*:\s*(\d+)/m && $1;
}

# The vacuum's, in the usual ones.
sub slices { return slice_of($leader) / slice_of($$) }

sub skip_without_slices {
    my ( $major, $minor ) = slurp_file('/proc/sys/kernel/osrelease') =~ /(\d+)/g;
    skip 'needs Linux 6.12 without seccomp', 1
      if !slice_of($$) || 100 * $major + $minor < 612 || slurp_file('/proc/self/status') =~ /^Seccomp:\s*[12]/m;
    return;
}

wal_is_written_by( 'vacuum', 1, 'on a crowded machine, it flushes its own WAL' );
SKIP: {
    skip_without_slices();
    ok( poll( sub { slices() == 2 } ), 'and has a longer time slice' );
}

remove_waiting_client( $node, $client );
wal_is_written_by( 'WAL writer', 0, 'with cores to spare, it wakes the WAL writer' );

set_conf( $node, 'parvac.max_cost_rate' => 30 );
SKIP: {
    skip_without_slices();
    ok( poll( sub { slices() == 1 } ), 'under a ceiling that undoes the boost, its slice is the usual one' );
}
set_conf( $node, 'parvac.max_cost_rate' => undef );

sql( $node, 'DROP TABLE t' );
use_xids( $node, 106_000 );
make_due( $node, 'risky' );
$leader = leader_of( $node, 'risky' );
poll_is( $node, "SELECT at_risk FROM parvac.activity WHERE pid = $leader", 't', 'another vacuum is at risk' );
add_waiting_client($node);
wal_is_written_by( 'WAL writer', 1, 'it wakes the WAL writer on a crowded machine too' );
SKIP: {
    skip_without_slices();
    is( slices(), 1, 'and keeps the usual slice' );
}

$node->stop('immediate');
done_testing();
