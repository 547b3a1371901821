# What the tests of the scheduler have in common.
package Scheduler;

use strict;
use warnings;

use Exporter      qw(import);
use ParvacTest    qw(sql);
use VacuumControl qw(create_wide_table make_due poll_is start_scenario_node wait_for);

our @EXPORT_OK = qw(
  start_scheduler_node hurry runs_of run_is worker_on start_crawling await_ticks $CRAWL $OLD_AT_100K
);

# Table options: ten pages a second, and the least freeze age that the server takes.
our $CRAWL       = 'autovacuum_vacuum_cost_limit = 1, autovacuum_vacuum_cost_delay = 100';
our $OLD_AT_100K = 'autovacuum_freeze_max_age = 100000';

# A scenario node whose stock autovacuum comes once a day, so that all is the scheduler's doing.
sub start_scheduler_node {
    my ( $name, @conf ) = @_;
    return start_scenario_node( $name, 'autovacuum_naptime = 1d', 'parvac.scheduler_workers = 2',
        @conf );
}

# As make_due, with the shortest naptime.
sub hurry {
    my ( $node, $tables, @options ) = @_;
    make_due( $node, $tables, 'parvac.naptime = 1', @options );
    return;
}

sub runs_of {
    my ( $node, $table ) = @_;
    return sql( $node, "SELECT count(*) FROM parvac.history WHERE relation = 'public.$table'" );
}

# Passes once expressions over the table's last run are as expected.
sub run_is {
    my ( $node, $table, $expressions, $expected, $label ) = @_;
    return poll_is(
        $node,
        "SELECT $expressions FROM parvac.history WHERE relation = 'public.$table'"
          . ' ORDER BY run_id DESC LIMIT 1',
        $expected, $label
    );
}

# Waits until the scheduler is vacuuming the table, and returns its worker's pid.
sub worker_on {
    my ( $node, $table ) = @_;
    my $query =
      "SELECT pid FROM parvac.activity WHERE relation = 'public.$table' AND started_by = 'scheduler'";
    return wait_for( "the scheduler on $table", sub { sql( $node, $query ) } );
}

# Creates a table whose vacuum takes minutes, and returns the pid of the worker on it.
sub start_crawling {
    my ( $node, $table, @options ) = @_;
    create_wide_table( $node, $table, 3000 );
    sql( $node, "DELETE FROM $table WHERE id = 1" );
    hurry( $node, $table, $CRAWL, @options );
    return worker_on( $node, $table );
}

# Returns once the scheduler has vacuumed a table of its own so many times, a tick apart. Whatever
# else it could start has had its chance by then.
sub await_ticks {
    my ( $node, $count ) = @_;
    sql( $node, 'SET client_min_messages = error; CREATE TABLE IF NOT EXISTS clock (id int)' );
    hurry( $node, 'clock' );
    for ( 1 .. $count ) {
        my $runs = runs_of( $node, 'clock' );
        sql( $node, 'INSERT INTO clock VALUES (1); BEGIN; INSERT INTO clock VALUES (2); ROLLBACK' );
        wait_for( 'a tick', sub { runs_of( $node, 'clock' ) > $runs } );
    }
    return;
}

1;
