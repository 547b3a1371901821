# Brings vacuums into trouble, with test/modules/failing_calls.cpp and odd_indexes.cpp.
package ParvacFaults;

use strict;
use warnings;

use Carp           qw(croak);
use Exporter       qw(import);
use ParvacTest qw(
  create_bloated_table escaped_module finish_sql indexes_are_sound sql start_sql test_module
  wait_until
);
use VacuumControl qw(await_autovacuums make_due start_scenario_node);
use PostgreSQL::Test::Utils qw(append_to_file slurp_dir slurp_file);
use Test::More;

our @EXPORT_OK = qw(
  start_puppet_node arm disarm restart_with_failing_calls log_of
  odd_methods_sql create_puppet_table all_indexes_are_clean
  request_autovacuum run_vacuum
  stall_in_pass wait_until_stalled stop_stalling consume_xids
);

# Autovacuum has its default throttle, and takes only the tables that it is asked to.
sub start_puppet_node {
    my ( $name, @conf ) = @_;
    my $node = start_scenario_node( $name, 'autovacuum_vacuum_cost_delay = 2ms', @conf );
    sql( $node, odd_methods_sql('puppet') );
    return $node;
}

# Creates trigger files, or cues, in the data directory.
sub arm {
    my ( $node, @triggers ) = @_;
    append_to_file( $node->data_dir . "/$_", q{} ) for @triggers;
    return;
}

sub disarm {
    my ( $node, @triggers ) = @_;
    unlink $node->data_dir . "/$_" or croak "could not remove $_: $!" for @triggers;
    return;
}

sub restart_with_failing_calls {
    my ($node) = @_;
    local $ENV{LD_PRELOAD} = test_module('failing_calls');
    $node->restart;
    return;
}

# What the server logs while some code runs.
sub log_of {
    my ( $node, $code ) = @_;
    my $offset = -s $node->logfile;
    $code->();
    return slurp_file( $node->logfile, $offset );
}

# Commands that create access methods of odd_indexes.cpp, for integer columns.
sub odd_methods_sql {
    my @methods = @_;
    my $library = escaped_module('odd_indexes');
    return join q{}, map { <<"SQL" } @methods;
CREATE FUNCTION ${_}_handler(internal) RETURNS index_am_handler AS '$library' LANGUAGE C;
CREATE ACCESS METHOD $_ TYPE INDEX HANDLER ${_}_handler;
CREATE OPERATOR CLASS ${_}_ops DEFAULT FOR TYPE int4 USING $_
    AS OPERATOR 1 =, FUNCTION 1 hashint4(int4);
SQL
}

# A small bloated table with a puppet index for its leader and for each of two workers, so that
# each process gets one as long as the others are kept in theirs.
sub create_puppet_table {
    my ( $node, $table ) = @_;
    create_bloated_table( $node, $table, rows => 3000, indexes => 2 );

    # An index leaves out rows that are already dead, so these need dead rows of their own.
    sql( $node, join q{}, map { "CREATE INDEX ${table}_p$_ ON $table USING puppet (id);" } 1 .. 3 );
    sql( $node, "DELETE FROM $table WHERE id % 10 = 0" );
    return;
}

# amcheck knows only B-trees. The other indexes count their entries as they are vacuumed.
sub all_indexes_are_clean {
    my ( $node, $table, $label ) = @_;
    is( sql( $node, <<"SQL" ), q{}, "$label: each index has an entry for each row and no more" );
SELECT relname, reltuples FROM pg_index JOIN pg_class ON oid = indexrelid
WHERE indrelid = '$table'::regclass AND reltuples <> (SELECT count(*) FROM $table)
SQL
    return indexes_are_sound( $node, $table, "$label: the B-trees are sound" );
}

# Brings an autovacuum that asks for two workers. Returns a mark for await_autovacuums.
sub request_autovacuum {
    my ( $node, $table ) = @_;
    sql( $node, "ALTER TABLE $table SET (autovacuum_parallel_workers = 2)" );
    return make_due( $node, $table );
}

# Runs a 'manual' or an 'automatic' vacuum that asks for two workers, and returns the server's
# log of it. Some code may run meanwhile.
sub run_vacuum {
    my ( $node, $kind, $table, $meanwhile ) = @_;
    return log_of(
        $node,
        sub {
            my $job  = $kind eq 'manual' && start_sql( $node, "VACUUM (PARALLEL 2) $table" );
            my $mark = $job || request_autovacuum( $node, $table );
            $meanwhile->() if $meanwhile;
            return $job ? finish_sql($job) : await_autovacuums( $node, $mark, $table );
        }
    );
}

# Makes the next throttled vacuum of a puppet table stay in its index pass, with two workers
# asleep and a leader that 'sleeps' too or 'waits' for them. wait_until_stalled must follow.
sub stall_in_pass {
    my ( $node, $table, $leader ) = @_;
    my @cues =
      ( qw(worker.hold worker.spend leader.hold), $leader eq 'sleeps' ? 'leader.spend' : () );
    return arm( $node, map { "$table.bulkdelete.$_" } @cues );
}

# Returns the leader's pid. The processes are let go one kind at a time, since the first to spend
# puts the others to sleep wherever they are.
sub wait_until_stalled {
    my ( $node, $table ) = @_;
    my $puppets =
      "FROM parvac.index_progress WHERE index ~ '\\m${table}_p' AND state = 'vacuuming'";
    wait_until( $node, "SELECT count(*) = 3 $puppets" );
    my $pid = sql( $node, "SELECT DISTINCT pid $puppets" );

    my $event =
      -e $node->data_dir . "/$table.bulkdelete.leader.spend" ? 'VacuumDelay' : 'ParallelFinish';
    disarm( $node, "$table.bulkdelete.leader.hold" );
    wait_until( $node, "SELECT wait_event = '$event' FROM pg_stat_activity WHERE pid = $pid" );

    disarm( $node, "$table.bulkdelete.worker.hold" );
    wait_until( $node, <<"SQL" );
SELECT count(*) = 2 FROM pg_stat_activity WHERE leader_pid = $pid AND wait_event = 'VacuumDelay'
SQL
    return $pid;
}

# Removes a table's cues. A process that has begun to spend goes on.
sub stop_stalling {
    my ( $node, $table ) = @_;
    return disarm( $node, grep { /\A$table[.]/x } slurp_dir( $node->data_dir ) );
}

# Returns the output of a query that runs right after the last transaction.
sub consume_xids {
    my ( $node, $count, $query ) = @_;
    return sql( $node, <<"SQL" . ( $query // q{} ) );
SET synchronous_commit = off;
DO \$\$ BEGIN FOR i IN 1..$count LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END \$\$;
SQL
}

1;
