# A worker's error or termination names its index, leaves nothing behind, and fails no table for
# ever.
# Versions: 15 18
use strict;
use warnings;

use ParvacFaults qw(
  all_indexes_are_clean arm create_puppet_table disarm request_autovacuum run_vacuum stall_in_pass
  start_puppet_node stop_stalling wait_until_stalled
);
use ParvacTest              qw(finish_sql last_run sql start_sql wait_until);
use PostgreSQL::Test::Utils qw(slurp_dir);
use Test::More;

# Each vacuum needs all of the pool and of the slots, so one that leaks starves the next. Segments
# are files, where other servers' cannot be mistaken for them.
my $node = start_puppet_node(
    'failures',
    'max_parallel_workers = 2',
    'parvac.autovacuum_pool_size = 2',
    'dynamic_shared_memory_type = mmap',
    'restart_after_crash = on',
    'vacuum_cost_delay = 2ms'
);

sub segments {
    return join q{ }, sort +slurp_dir( $node->data_dir . '/pg_dynshmem' );
}

# A session keeps one segment from its first parallel operation until it ends.
sub wait_until_idle {
    return wait_until( $node, <<'SQL' );
SELECT count(*) = 0 FROM pg_stat_activity WHERE pid <> pg_backend_pid()
    AND backend_type IN ('client backend', 'parallel worker', 'autovacuum worker')
SQL
}

sub left_nothing_behind {
    my ( $table, $segments ) = @_;
    wait_until_idle();
    is(
        sql(
            $node,
            'SELECT run_id FROM parvac.activity UNION SELECT run_id FROM parvac.index_progress'
        ),
        q{},
        "$table: no run is left"
    );
    return is( segments(), $segments, "$table: no segment is left" );
}

sub names_the_failed_index {
    my ( $log, $level, $table ) = @_;
    my ( $oid, $context ) = $log =~ /$level: [^\n]* puppet\ (\d+) (.*?) (?:STATEMENT:|LOG:|\z)/sx;
    my $index = sql( $node, 'SELECT ' . ( $oid // 0 ) . '::regclass' );
    my %named = map { $_ => 1 } ( $context // q{} ) =~ /index\ "(?:public[.])?(\w+)"/gx;
    return is( join( q{ }, keys %named ), $index, "$table: the $level names that index alone" );
}

sub vacuum_again {
    my ( $kind, $table, $divisor ) = @_;
    sql( $node, "DELETE FROM $table WHERE id % $divisor = 0" );
    run_vacuum( $node, $kind, $table );
    return last_run( $node, $table, 'outcome, workers_launched >= 2, serial_reason' );
}

sub recovers {
    my ( $kind, $table ) = @_;
    is(
        vacuum_again( $kind, $table, 7 ),
        'completed|f|earlier failure',
        "$table: the next vacuum is serial"
    );
    is( vacuum_again( $kind, $table, 11 ),
        'completed|t|', "$table: the one after has all its workers" );
    return all_indexes_are_clean( $node, $table, "$table, recovered" );
}

for ( [qw(manual bulkdelete)], [qw(manual cleanup)], [qw(automatic bulkdelete)] ) {
    my ( $kind, $phase ) = @{$_};
    my $table = "${kind}_$phase";
    my @cues  = ( "$table.$phase.worker.fail", "$table.$phase.leader.hold" );
    create_puppet_table( $node, $table );
    my $segments = segments();
    arm( $node, @cues );
    my $log = run_vacuum( $node, $kind, $table );
    disarm( $node, @cues );
    is( last_run( $node, $table, 'outcome, workers_launched > 0' ),
        'completed|t', "$table: an error that only a worker has does not fail the run" );
    names_the_failed_index( $log, 'WARNING', $table );
    left_nothing_behind( $table, $segments );
    all_indexes_are_clean( $node, $table, $table );
    recovers( $kind, $table );
}

for ( [ 'broken', qw(worker.fail serial.fail) ], [ 'corrupt', 'worker.corrupt' ] ) {
    my ( $table, @actions ) = @{$_};
    my @cues = map { "$table.bulkdelete.$_" } 'leader.hold', @actions;
    create_puppet_table( $node, $table );
    my $segments = segments();
    arm( $node, @cues );
    my ( $stdout, $stderr ) =
      finish_sql( start_sql( $node, "VACUUM (PARALLEL 2) $table", '\echo :SQLSTATE', 'SELECT 1' ) );
    disarm( $node, @cues );
    is(
        $stdout,
        ( $table eq 'broken' ? '58030' : 'XX002' ) . "\n1",
        "$table: the client gets the index's own error, and its session goes on"
    );
    is( last_run( $node, $table, 'outcome' ), 'failed', "$table: the run failed" );
    names_the_failed_index( $stderr, 'ERROR', $table );
    left_nothing_behind( $table, $segments );
    recovers( 'manual', $table );
}

# Terminates a worker of a stalled vacuum, and returns the name of its index.
sub terminate_worker {
    my ($table) = @_;
    my $pid = wait_until_stalled( $node, $table );
    stop_stalling( $node, $table );
    return sql( $node, <<"SQL" );
SELECT indexrelid::regclass FROM (
    SELECT * FROM parvac.index_progress WHERE state = 'vacuuming' AND worker_pid <> $pid LIMIT 1
) victim WHERE pg_terminate_backend(worker_pid)
SQL
}

create_puppet_table( $node, $_ ) for qw(manual_killed automatic_killed);
my $segments = segments();

stall_in_pass( $node, 'manual_killed', 'sleeps' );
my $vacuum = start_sql( $node, 'VACUUM (PARALLEL 2) manual_killed', q{SELECT 'usable'} );
my $index  = terminate_worker('manual_killed');
my ( $stdout, $stderr ) = finish_sql($vacuum);
like( $stderr, qr/ERROR: .* terminating .* \b$index\b/sx, 'a termination names its index' );
is( $stdout,                                       'usable', "and spares the leader's session" );
is( last_run( $node, 'manual_killed', 'outcome' ), 'failed', 'the run failed' );
left_nothing_behind( 'manual_killed', $segments );
recovers( 'manual', 'manual_killed' );

stall_in_pass( $node, 'automatic_killed', 'waits' );
request_autovacuum( $node, 'automatic_killed' );
terminate_worker('automatic_killed');

# The puppets have left a debt of hours.
sql( $node, q{SELECT parvac.set_cost_rate(pid, 'Infinity') FROM parvac.activity} );
my $runs = q{FROM parvac.history WHERE relid = 'automatic_killed'::regclass};
wait_until( $node, "SELECT count(*) > 0 $runs" );
is( sql( $node, "SELECT outcome $runs" ), 'completed', 'the leader of an autovacuum finishes alone' );
sql( $node, 'ALTER TABLE automatic_killed SET (autovacuum_enabled = off)' );
left_nothing_behind( 'automatic_killed', $segments );
all_indexes_are_clean( $node, 'automatic_killed', 'automatic_killed' );

# As the kernel does when memory runs out. The same plan might crash the server again.
create_puppet_table( $node, $_ ) for qw(crashed bystander);
stall_in_pass( $node, 'crashed', 'sleeps' );
$vacuum = start_sql( $node, 'VACUUM (PARALLEL 2) crashed' );
my $leader = wait_until_stalled( $node, 'crashed' );
stop_stalling( $node, 'crashed' );
kill 'KILL', sql( $node, "SELECT min(pid) FROM pg_stat_activity WHERE leader_pid = $leader" );
finish_sql($vacuum);
wait_until( $node, 'SELECT count(*) = 0 FROM parvac.history' );
is( vacuum_again( 'manual', 'bystander', 7 ), 'completed|t|', 'a crash costs other tables nothing' );
recovers( 'manual', 'crashed' );

create_puppet_table( $node, 'heir' );
stall_in_pass( $node, 'heir', 'sleeps' );
request_autovacuum( $node, 'heir' );
wait_until_stalled( $node, 'heir' );
is( sql( $node, 'SELECT workers, round(cost_rate) FROM parvac.activity' ),
    '2|100000', 'after all this, an autovacuum has the whole pool and the whole budget' );

done_testing();
