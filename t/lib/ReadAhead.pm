# Vacuums that are long enough for a reader, and stop in their heap scan once they have one.
package ReadAhead;

use strict;
use warnings;

use Exporter     qw(import);
use ParvacFaults qw(restart_with_failing_calls);
use ParvacTest   qw(sql start_sql finish_sql wait_until);
use VacuumControl qw(
  start_controlled_node make_due hold release leader_of wait_for_processes wait_for log_position
  log_since
);

our @EXPORT_OK = qw(
  $PAGES $HELD_PAGE $READERS start_reader_node create_uncached_table start_held_scan
  finish_held_scan readers_since sleeping_reader
);

# A reader starts after 2,048 pages, and is not yet judged by its first 1,024.
## no critic (PackageVars)
our $PAGES     = 8000;
our $HELD_PAGE = 2500;
our $READERS   = q{FROM pg_stat_activity WHERE backend_type = 'parvac reader'};
## use critic

sub start_reader_node {
    my ( $name, @conf ) = @_;
    my $node =
      start_controlled_node( $name, 'shared_buffers = 16MB', 'vacuum_cost_limit = 200',
        'log_min_messages = debug1', @conf );
    restart_with_failing_calls($node);
    return $node;
}

# Two rows a page, of which the first is dead. Only the last pages stay in shared buffers.
sub create_uncached_table {
    my ( $node, $table, %args ) = @_;
    my $persistence = $args{persistence} // q{};
    my $indexes     = join "\n",
      map { "CREATE INDEX ${table}_c$_ ON $table (c$_);" } 1 .. $args{indexes} // 2;

    # A parallel worker that stops in the middle of the table would leave its ring's pages there.
    sql( $node, <<"SQL" );
SET max_parallel_workers = 0;
CREATE $persistence TABLE $table (id int, c1 int, c2 int)
    WITH (autovacuum_enabled = off, fillfactor = 10);
ALTER TABLE $table ADD padding text DEFAULT repeat('x', 300);
INSERT INTO $table SELECT id, id, id % 97 FROM generate_series(1, 2 * $PAGES) id;
ALTER TABLE $table DROP padding;
$indexes
DELETE FROM $table WHERE id % 2 = 1;
SELECT count(*) FROM $table;
SQL
    return;
}

# Returns once the heap scan waits for a pin, as it does for a page that it must freeze.
sub start_held_scan {
    my ( $node, $table, %args ) = @_;
    my $vacuum = { table => $table, position => log_position($node) };
    $vacuum->{hold} = hold( $node, "SELECT pin_page('$table', $HELD_PAGE)" );
    if ( $args{autovacuum} ) {
        make_due( $node, $table, 'autovacuum_freeze_min_age = 0',
            'autovacuum_freeze_table_age = 0' );
    }
    else {
        my $options = $args{options} // 'PARALLEL 1';
        $vacuum->{job} = start_sql(
            $node,
            $args{before} // (),
            "VACUUM (FREEZE, VERBOSE, $options) $table",
            $args{after} // ()
        );
    }
    $vacuum->{pid} = leader_of( $node, $table );
    wait_for_processes( $node, $vacuum->{pid}, 1, 'BufferPin' );
    return $vacuum;
}

sub finish_held_scan {
    my ( $node, $vacuum ) = @_;
    release( $node, $vacuum->{hold} );
    return finish_sql( $vacuum->{job} ) if $vacuum->{job};
    wait_until( $node, "SELECT count(*) = 0 FROM parvac.activity WHERE pid = $vacuum->{pid}" );
    return;
}

sub readers_since {
    my ( $node, $position ) = @_;
    return log_since( $node, $position ) =~ /reader read (\d+) pages for the heap (\w+)/g;
}

sub sleeping_reader {
    my ($node) = @_;
    return wait_for( 'a reader',
        sub { sql( $node, "SELECT pid $READERS AND wait_event = 'Extension'" ) } );
}

1;
