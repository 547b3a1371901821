# Starts vacuums, stops them at a known point, and follows their processes. There are two ways to
# stop one: a pin on a B-tree's page (hold_indexes), and an index that takes a chosen time
# (hold_step, with test/modules/paced_index.cpp).
package VacuumControl;

use strict;
use warnings;
use feature 'state';

use Carp       qw(croak);
use Exporter   qw(import);
use ParvacTest qw(
  start_node sql poll wait_until escaped_module create_bloated_table start_sql finish_sql
);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More              ();

our @EXPORT_OK = qw(
  start_scenario_node start_controlled_node load_function create_slow_table create_wide_table
  make_due await_autovacuums autovacuum start_order
  define_paced_method create_paced_table add_dead_rows pace hold_step release_step wait_until_held
  count_held hold hold_indexes release leader_of processes_of wait_for_processes
  start_held finish_held wait_for_run activity set_rate start_asleep resume resume_only
  supervisor_pid stop_supervisor wait_for poll_is log_position log_since
);

my $FOREVER_MS = 1_000_000_000;

# Autovacuum runs, unthrottled, but takes only the tables of make_due.
sub start_scenario_node {
    my ( $name, @conf ) = @_;
    my $node = start_node(
        $name,
        'autovacuum = on',
        'autovacuum_vacuum_cost_delay = 0',
        'autovacuum_vacuum_threshold = 2000000000',
        'autovacuum_analyze_threshold = 2000000000',
        'autovacuum_vacuum_insert_threshold = -1',
        @conf
    );
    sql( $node, define_paced_method() );
    load_function( $node, 'pin_page', 'pin_page(regclass, int) RETURNS void' );
    return $node;
}

# A scenario node for counting cost. Every page touched costs 1, whether it is read or dirtied, and
# the server reports its cost every 10 pages.
sub start_controlled_node {
    my ( $name, @conf ) = @_;
    return start_scenario_node(
        $name,
        'autovacuum_max_workers = 5',
        'vacuum_cost_limit = 10',
        'vacuum_cost_page_miss = 1',
        'vacuum_cost_page_dirty = 0',
        @conf
    );
}

sub load_function {
    my ( $node, $module, $signature ) = @_;
    my $path = escaped_module($module);
    sql( $node, "CREATE FUNCTION $signature AS '$path' LANGUAGE C" );
    return;
}

# Three indexes of about 100 pages each over a heap of 20: nearly all the cost is in the pass.
sub create_slow_table {
    my ( $node, $table, %args ) = @_;
    create_bloated_table( $node, $table, rows => 3600, indexes => 3, fillfactor => 10, %args );
    return;
}

# No index, and a page for each row.
sub create_wide_table {
    my ( $node, $table, $pages ) = @_;
    sql( $node, <<"SQL" );
CREATE UNLOGGED TABLE $table WITH (fillfactor = 10, autovacuum_enabled = off) AS
    SELECT id, repeat('x', 450) AS padding FROM generate_series(1, $pages) id
SQL
    return;
}

# From now on one dead row brings autovacuum to a table, or to each in an array. They get any
# further options given. Returns a mark for await_autovacuums.
sub make_due {
    my ( $node, $tables, @options ) = @_;
    my $options = join ', ', 'autovacuum_enabled = on', 'autovacuum_vacuum_threshold = 0',
      'autovacuum_vacuum_scale_factor = 0', @options;
    my @commands = map { "ALTER TABLE $_ SET ($options);" } ref $tables ? @{$tables} : $tables;

    # Only for a caller that takes it: there is no history where parvac is not preloaded.
    my $mark = defined wantarray ? 'SELECT coalesce(max(run_id), 0) FROM parvac.history;' : q{};
    return sql( $node, "$mark BEGIN; @commands COMMIT" );
}

# Waits until each table has had an autovacuum since the mark, and keeps autovacuum away again.
sub await_autovacuums {
    my ( $node, $mark, @tables ) = @_;
    my $relids = join q{, }, map { "'$_'::regclass" } @tables;
    wait_until( $node,
            "SELECT count(DISTINCT relid) = @{[ scalar @tables ]} FROM parvac.history"
          . " WHERE is_autovacuum AND run_id > $mark AND relid IN ($relids)" );
    sql( $node, join q{}, map { "ALTER TABLE $_ SET (autovacuum_enabled = off);" } @tables );
    return;
}

# Has each table, which must have dead rows, vacuumed once by autovacuum.
sub autovacuum {
    my ( $node, @tables ) = @_;
    return await_autovacuums( $node, make_due( $node, \@tables ), @tables );
}

# The indexes in the order in which the table's last vacuum started them.
sub start_order {
    my ( $node, $table ) = @_;
    return sql( $node, <<"SQL" );
SELECT string_agg(indexrelid::regclass::text, ' ' ORDER BY start_order) FROM parvac.index_history
WHERE run_id = (SELECT max(run_id) FROM parvac.history WHERE relid = '$table'::regclass)
SQL
}

# The SQL that makes the access method "paced", for points, known to a database.
sub define_paced_method {
    my $module = escaped_module('paced_index');
    return <<"SQL";
CREATE FUNCTION paced_handler(internal) RETURNS index_am_handler AS '$module' LANGUAGE C;
CREATE ACCESS METHOD paced TYPE INDEX HANDLER paced_handler;
CREATE OPERATOR CLASS paced_ops DEFAULT FOR TYPE point USING paced AS STORAGE box,
    FUNCTION 1 gist_point_consistent, FUNCTION 2 gist_box_union, FUNCTION 3 gist_point_compress,
    FUNCTION 5 gist_box_penalty, FUNCTION 6 gist_box_picksplit, FUNCTION 7 gist_box_same;
SQL
}

# A small table with dead rows and paced indexes NAME_1, NAME_2, ..., whose names it returns.
sub create_paced_table {
    my ( $node, $table, $count ) = @_;
    my @indexes = map { "${table}_$_" } 1 .. $count;
    sql(
        $node, join q{},
        "CREATE TABLE $table (id int);",
        ( map { "CREATE INDEX $_ ON $table USING paced (point(id, id));" } @indexes ),
        dead_rows_sql($table)
    );
    return @indexes;
}

sub dead_rows_sql {
    my ($table) = @_;
    return "INSERT INTO $table (id) SELECT generate_series(-300, -1);"
      . "DELETE FROM $table WHERE id < 0;";
}

# Gives the next vacuum of a table 300 rows to remove.
sub add_dead_rows {
    my ( $node, $table ) = @_;
    sql( $node, dead_rows_sql($table) );
    return;
}

sub pace_file {
    my ( $node, $step, $index ) = @_;
    return $node->data_dir . "/paced.$index.$step";
}

# Makes a step, bulkdelete or cleanup, of these indexes take so long from now on.
sub pace {
    my ( $node, $step, $milliseconds, @indexes ) = @_;
    for my $file ( map { pace_file( $node, $step, $_ ) } @indexes ) {
        unlink $file;
        append_to_file( $file, $milliseconds );
    }
    return;
}

# Stops whichever process reaches this step of these indexes, until release_step.
sub hold_step {
    my ( $node, $step, @indexes ) = @_;
    return pace( $node, $step, $FOREVER_MS, @indexes );
}

sub release_step {
    my ( $node, $step, @indexes ) = @_;
    for my $file ( map { pace_file( $node, $step, $_ ) } @indexes ) {
        unlink $file or croak "could not remove $file: $!";
    }
    return;
}

# Waits until exactly so many processes are stopped in paced indexes.
sub wait_until_held {
    my ( $node, $count ) = @_;
    wait_for( "$count held processes", sub { count_held($node) == $count } );
    return;
}

sub count_held {
    my ($node) = @_;
    return sql( $node,
            'SELECT count(*) FROM pg_stat_activity'
          . q{ WHERE wait_event = 'Extension' AND datname IS NOT NULL} );
}

# Keeps what a command takes until release. Rows deleted meanwhile cannot be vacuumed away.
sub hold {
    my ( $node, $command ) = @_;
    state $holds = 0;
    my $name = 'hold' . ++$holds;
    my $job  = start_sql( $node, "SET application_name = $name", 'BEGIN',
        $command, 'SELECT pg_sleep(3600)' );
    my $session = "FROM pg_stat_activity WHERE application_name = '$name'";
    wait_for( $command, sub { sql( $node, "SELECT 1 $session AND wait_event = 'PgSleep'" ) } );
    return { job => $job, session => $session };
}

# Whoever vacuums one of these B-trees waits at its first leaf, with the wait event BufferPin.
sub hold_indexes {
    my ( $node, @indexes ) = @_;
    return hold( $node, 'SELECT ' . join ', ', map { "pin_page('$_', 1)" } @indexes );
}

sub release {
    my ( $node, @holds ) = @_;
    for my $hold ( grep { !$_->{released}++ } @holds ) {
        sql( $node, "SELECT pg_cancel_backend(pid) $hold->{session}" );
        finish_sql( $hold->{job} );
    }
    return;
}

# Waits for a table's vacuum to start, and returns its pid.
sub leader_of {
    my ( $node, $table ) = @_;
    my $row = "FROM pg_stat_progress_vacuum WHERE relid = '$table'::regclass";
    return wait_for( "a vacuum of $table", sub { sql( $node, "SELECT pid $row" ) } );
}

# The FROM clause for a leader and its workers.
sub processes_of {
    my ($leader) = @_;
    return "FROM pg_stat_activity WHERE $leader IN (pid, leader_pid)";
}

sub wait_for_processes {
    my ( $node, $leader, $count, $event ) = @_;
    my $query = 'SELECT count(*) ' . processes_of($leader) . " AND wait_event = '$event'";
    wait_for( "$count processes in $event", sub { sql( $node, $query ) == $count } );
    return;
}

# Starts a vacuum of a table, and returns once each of its processes (three, unless told) waits in
# a B-tree. It is a session that runs the given commands, or else an autovacuum with the given
# table options. Since a small budget would get it no workers, that asks for them, unless
# automatic_workers is given.
sub start_held {
    my ( $node, $table, %args ) = @_;
    my @indexes = split /\n/, sql( $node, <<"SQL" );
SELECT oid::regclass FROM pg_index JOIN pg_class ON oid = indexrelid
WHERE indrelid = '$table'::regclass AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
SQL
    my $workers = ( $args{processes} // 3 ) - 1;
    my $vacuum  = { table => $table };
    $vacuum->{holds} =
      $args{hold_each}
      ? { map { $_ => hold_indexes( $node, $_ ) } @indexes }
      : { all => hold_indexes( $node, @indexes ) };
    if ( $args{commands} ) {
        $vacuum->{job} = start_sql( $node, @{ $args{commands} } );
    }
    else {
        my @options = @{ $args{options} // [] };
        push @options, "autovacuum_parallel_workers = $workers"
          if $workers && !$args{automatic_workers} && !grep { /parallel_workers/ } @options;
        make_due( $node, $table, @options );
    }
    $vacuum->{pid} = leader_of( $node, $table );
    wait_for_processes( $node, $vacuum->{pid}, $workers + 1, 'BufferPin' );
    return $vacuum;
}

sub resume {
    my ( $node, @vacuums ) = @_;
    release( $node, map { values %{ $_->{holds} } } @vacuums );
    return;
}

# For a vacuum started with hold_each: lets only its leader, or only its workers, go on.
sub resume_only {
    my ( $node, $vacuum, $role ) = @_;
    my @indexes = split /\n/, sql( $node, <<"SQL" );
SELECT indexrelid::regclass FROM parvac.index_progress
WHERE pid = $vacuum->{pid} AND (worker_pid = pid) = ('$role' = 'leader')
SQL
    release( $node, @{ $vacuum->{holds} }{@indexes} );
    return;
}

sub set_rate {
    my ( $node, $vacuum, $rate ) = @_;
    sql( $node, "SELECT parvac.set_cost_rate($vacuum->{pid}, $rate)" );
    return;
}

# As start_held, but the three processes are left in a sleep of hours.
sub start_asleep {
    my ( $node, $table, %args ) = @_;
    my $vacuum = start_held( $node, $table, %args );
    set_rate( $node, $vacuum, 0.001 );
    resume( $node, $vacuum );
    wait_for_processes( $node, $vacuum->{pid}, 3, 'VacuumDelay' );
    return $vacuum;
}

# Lets a vacuum of start_held go on if it is still held, and waits for its end. Returns the stdout
# and stderr of a manual one.
sub finish_held {
    my ( $node, $vacuum ) = @_;
    resume( $node, $vacuum );
    my @output = $vacuum->{job} ? finish_sql( $vacuum->{job} ) : ();
    wait_for_run( $node, $vacuum->{table} );
    return @output;
}

sub wait_for_run {
    my ( $node, $table ) = @_;
    wait_until( $node, "SELECT count(*) > 0 FROM parvac.history WHERE relid = '$table'::regclass" );
    return;
}

# Expressions over the row of parvac.activity for a vacuum of start_held.
sub activity {
    my ( $node, $vacuum, $expressions ) = @_;
    return sql( $node, "SELECT $expressions FROM parvac.activity WHERE pid = $vacuum->{pid}" );
}

sub supervisor_pid {
    my ($node) = @_;
    my $query = q{SELECT substring(detail FROM 'process (\d+)') FROM parvac.status}
      . q{ WHERE component = 'supervisor' AND active};
    return wait_for( 'the supervisor', sub { sql( $node, $query ) } );
}

# Sends it SIGSTOP in its sleep, where it holds no lock. Returns its pid.
sub stop_supervisor {
    my ($node) = @_;
    my $pid    = supervisor_pid($node);
    my $asleep = "SELECT 1 FROM pg_stat_activity WHERE pid = $pid AND wait_event = 'Extension'";
    wait_for(
        'the supervisor to be stopped in its sleep',
        sub {
            kill 'STOP', $pid;
            return 1 if sql( $node, $asleep );
            kill 'CONT', $pid;
            return;
        }
    );
    return $pid;
}

sub wait_for {
    my ( $what, $function ) = @_;
    return poll($function) // croak "timed out waiting for $what";
}

# Passes once a query returns what is expected.
sub poll_is {
    my ( $node, $query, $expected, $label ) = @_;
    my $result;
    poll( sub { ( $result = sql( $node, $query ) ) eq $expected } );
    return Test::More::is( $result, $expected, $label );
}

sub log_position {
    my ($node) = @_;
    return -s $node->logfile;
}

sub log_since {
    my ( $node, $position ) = @_;
    return slurp_file( $node->logfile, $position );
}

1;
