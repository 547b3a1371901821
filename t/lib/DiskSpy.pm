# Watches what a server reads, and what parvac tells the kernel, with test/modules/disk_spy.cpp.
package DiskSpy;

use strict;
use warnings;

use Carp                    qw(croak);
use Exporter                qw(import);
use List::Util              qw(first max);
use ParvacFaults            qw(arm disarm);
use ParvacTest              qw(sql test_module);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;
use VacuumControl qw(start_scenario_node wait_for);

our @EXPORT_OK = qw(
  start_spied_node make_cold create_paged_table delete_from_pages file_of
  trace_of traffic_of heap_passes is_prefetched passes_are_prefetched set_trap wait_for_stall
);

# With so few buffers, each pass has to read its pages anew.
sub start_spied_node {
    my ( $name, @conf ) = @_;
    local $ENV{LD_PRELOAD} = test_module('disk_spy');
    my $node = start_scenario_node( $name, 'shared_buffers = 2MB', @conf );
    arm( $node, 'disk.trace' );
    return $node;
}

# Starts the node afresh, with any further lines of configuration.
sub make_cold {
    my ( $node, @conf ) = @_;
    local $ENV{LD_PRELOAD} = test_module('disk_spy');
    $node->append_conf( 'postgresql.conf', $_ ) for @conf;
    $node->stop;
    $node->start;
    return;
}

# Six rows on each of so many pages, and a B-tree NAME_id. No vacuum truncates it.
sub create_paged_table {
    my ( $node, $table, $pages, %args ) = @_;
    my ( $persistence, $clauses ) = map { $_ // q{} } @args{qw(persistence clauses)};
    my $script = <<"SQL";
CREATE $persistence TABLE $table
    WITH (fillfactor = 10, autovacuum_enabled = off, vacuum_truncate = off) $clauses AS
    SELECT id, repeat('x', 95) AS padding FROM generate_series(1, 6 * $pages) id;
CREATE INDEX ${table}_id ON $table (id) WITH (fillfactor = @{[ $args{fillfactor} // 90 ]}) $clauses;
SQL
    return $args{session} ? $args{session}->run( split /;\n/, $script ) : sql( $node, $script );
}

# Deletes a row from each page of such a table for which a condition on "page" holds.
sub delete_from_pages {
    my ( $node, $table, $condition ) = @_;
    sql( $node, <<"SQL" );
DELETE FROM $table WHERE id = ANY (ARRAY(
    SELECT min(id) FROM (SELECT id, (id - 1) / 6 AS page FROM $table) numbered
    WHERE @{[ $condition // 'true' ]} GROUP BY page))
SQL
    return;
}

sub file_of {
    my ( $node, $relation ) = @_;
    return $node->data_dir . q{/} . sql( $node, "SELECT pg_relation_filepath('$relation')" );
}

sub inode_of {
    my ($file) = @_;
    return ( stat $file )[1] // croak "could not stat $file: $!";
}

sub trace_file {
    my ($node) = @_;
    return $node->data_dir . '/disk.trace';
}

# The calls that the server makes while some code runs. Meanwhile the disk is slow, or else has
# the given triggers.
sub trace_of {
    my ( $node, $code, $triggers ) = @_;
    $triggers //= ['disk.slow'];
    truncate trace_file($node), 0 or croak "could not empty the trace: $!";
    arm( $node, @{$triggers} );
    $code->();
    disarm( $node, @{$triggers} );
    return [ map { [split] } slurp_file( trace_file($node) ) =~ /(.+)\n/g ];
}

# What a trace has for one file, in pages:
#   read, advised   in all
#   ahead           read after advice
#   again           read without new advice, having been read before
#   unread          advised, and not read afterwards
#   lead            the most that were unread at any time
#   advisers        the processes that gave advice
sub traffic_of {
    my ( $trace, $file ) = @_;
    my $wanted  = inode_of($file);
    my %traffic = map { $_ => 0 } qw(read advised ahead again lead);
    my ( %waiting, %seen, %advisers );
    for my $call ( grep { $_->[2] == $wanted } @{$trace} ) {
        my ( $pid, $event, undef, $first, $count ) = @{$call};
        my @blocks = $first .. $first + $count - 1;
        if ( $event eq 'advice' ) {
            @waiting{@blocks} = (1) x $count;
            $advisers{$pid} = 1;
            $traffic{advised} += $count;
            $traffic{lead} = max( $traffic{lead}, scalar keys %waiting );
        }
        elsif ( $event eq 'read' ) {
            $traffic{read}  += $count;
            $traffic{again} += grep { $seen{$_}++ && !$waiting{$_} } @blocks;
            $traffic{ahead} += grep { defined } delete @waiting{@blocks};
        }
    }
    return { %traffic, unread => scalar keys %waiting, advisers => [ keys %advisers ] };
}

# Splits the trace of a vacuum with one index pass into the heap scan, and all that follows.
sub heap_passes {
    my ( $trace, $index_file ) = @_;
    my $index = inode_of($index_file);
    my $split = first { $trace->[$_][2] == $index } keys @{$trace};
    croak 'the index was not read' if !defined $split;
    return ( [ @{$trace}[ 0 .. $split - 1 ] ], [ @{$trace}[ $split .. $#{$trace} ] ] );
}

# Passes if a file had its reads, nearly all after advice, and no page was advised in vain. A pass
# may have read its first few pages before it gives advice.
#   in_vain   so many pages may be
#   passes    the trace has so many over the file
#   once      only the first read of a page needs advice
sub is_prefetched {
    my ( $trace, $file, $label, %allow ) = @_;
    my $traffic = traffic_of( $trace, $file );
    my ( $read, $ahead, $unread ) = @{$traffic}{qw(read ahead unread)};
    $read -= $traffic->{again} if $allow{once};
    my $figures = "$read pages read, $ahead of them after advice; $unread advised in vain";
    note $figures;
    return ok( $read >= 80 && $ahead >= 0.9 * $read - 32 * ( $allow{passes} // 1 ) && $unread <= ( $allow{in_vain} // 0 ), $label )
      || diag $figures;
}

# Checks both heap passes over a table of create_paged_table.
sub passes_are_prefetched {
    my ( $node, $trace, $table, $label ) = @_;
    my ( $scan, $rest ) = heap_passes( $trace, file_of( $node, "${table}_id" ) );
    is_prefetched( $scan, file_of( $node, $table ), "$label: the heap scan" );
    is_prefetched( $rest, file_of( $node, $table ), "$label: the second heap pass" );
    return;
}

# Makes reading a page 'fail' or 'stall', until read.fail or read.stall is disarmed.
sub set_trap {
    my ( $node, $action, $relation, $block ) = @_;
    my $inode = inode_of( file_of( $node, $relation ) );
    truncate trace_file($node), 0 or croak "could not empty the trace: $!";
    append_to_file( $node->data_dir . "/read.$action", "$inode $block" );
    return;
}

sub wait_for_stall {
    my ($node) = @_;
    wait_for( 'a stalled read', sub { index( slurp_file( trace_file($node) ), 'stall' ) >= 0 } );
    return;
}

1;
