# When workers cannot be had, the same run finishes serially and history says why.
# Versions: 15 18
use strict;
use warnings;

use ParvacFaults qw(
  all_indexes_are_clean arm create_puppet_table disarm log_of restart_with_failing_calls run_vacuum
  start_puppet_node
);
use ParvacTest qw(finish_sql last_run set_conf sql start_sql wait_until);
use Test::More;

my $node = start_puppet_node( 'launch', 'dynamic_shared_memory_type = posix' );
restart_with_failing_calls($node);

sub finished_serially {
    my ( $table, $reason ) = @_;
    is( last_run( $node, $table, 'outcome, workers_launched, serial_reason' ),
        "completed|0|$reason", "$table: finished serially, and history says why" );
    return all_indexes_are_clean( $node, $table, $table );
}

sub has_workers_again {
    my ($table) = @_;
    sql( $node, "DELETE FROM $table WHERE id % 7 = 0" );
    run_vacuum( $node, 'manual', $table );
    return is( last_run( $node, $table, 'outcome, workers_launched > 0' ),
        'completed|t', "$table: the next vacuum has workers" );
}

# A command that arms a fault from inside a session.
sub arming {
    my ($trigger) = @_;
    return "COPY (SELECT) TO '" . ( $node->data_dir =~ s/'/''/grx ) . "/$trigger'";
}

for my $kind (qw(manual automatic)) {
    for (
        [ 'full_shm', 'shared_memory.full', 'no memory',      qr/No space left on device/ ],
        [ 'no_start', 'worker_start.fail',  'no worker slot', qr/this worker may not start/ ]
      )
    {
        my ( $fault, $trigger, $reason, $message ) = @{$_};
        my $table = "${kind}_$fault";
        create_puppet_table( $node, $table );
        arm( $node, $trigger );
        my $log = run_vacuum( $node, $kind, $table );
        disarm( $node, $trigger );
        like( $log, $message, "$table: the log has the cause" );
        unlike( $log, qr/ERROR: .* (?:resize|initialize)/x, "$table: and not as an error" );
        finished_serially( $table, $reason );
        has_workers_again($table);
    }

    my $table = "${kind}_no_slot";
    create_puppet_table( $node, $table );
    set_conf( $node, max_parallel_workers => 1, 'parvac.autovacuum_pool_size' => 2 );
    my $query = start_sql(
        $node,
        q{SELECT set_config(name, 'on', false) FROM pg_settings}
          . q{ WHERE name IN ('force_parallel_mode', 'debug_parallel_query')},
        'SELECT pg_sleep(1000)'
    );
    my $worker = q{FROM pg_stat_activity WHERE leader_pid > 0 AND wait_event = 'PgSleep'};
    wait_until( $node, "SELECT count(*) = 1 $worker" );
    run_vacuum( $node, $kind, $table );
    sql( $node, "SELECT pg_cancel_backend(leader_pid) $worker" );
    finish_sql($query);
    set_conf( $node, max_parallel_workers => undef );
    finished_serially( $table, 'no worker slot' );
    has_workers_again($table);
}

# A session that has had workers keeps a segment, so here a later allocation is the one to fail.
create_puppet_table( $node, $_ ) for qw(before_fault first_of_two second_of_two);
my ( $stdout, $stderr ) = finish_sql(
    start_sql(
        $node,
        'VACUUM (PARALLEL 2) before_fault',
        arming('shared_memory.full'),
        'VACUUM (PARALLEL 2) first_of_two, second_of_two',
        q{SELECT 'usable'}
    )
);
disarm( $node, 'shared_memory.full' );
is( last_run( $node, 'before_fault', 'workers_launched > 0' ), 't', 'the session had workers' );
unlike( $stderr, qr/ERROR/, 'a full /dev/shm fails no VACUUM' );
is( $stdout, 'usable', 'and leaves its session usable' );
finished_serially( $_, 'no memory' ) for qw(first_of_two second_of_two);

create_puppet_table( $node, 'watched' );
arm( $node, 'shared_memory.full', 'watched.bulkdelete.serial.hold' );
my $watched = start_sql( $node, 'VACUUM (PARALLEL 2) watched' );
wait_until( $node,
        q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'Extension'}
      . q{ AND query ~ '^VACUUM'} );
is(
    sql( $node, 'SELECT relid::regclass, phase FROM pg_stat_progress_vacuum' ),
    'watched|vacuuming indexes',
    'a vacuum that fell back stays in pg_stat_progress_vacuum'
);
disarm( $node, 'shared_memory.full', 'watched.bulkdelete.serial.hold' );
finish_sql($watched);

create_puppet_table( $node, 'no_fork' );
my $log = log_of( $node,
    sub { finish_sql( start_sql( $node, arming('fork.fail'), 'VACUUM (PARALLEL 2) no_fork' ) ) } );
disarm( $node, 'fork.fail' );
like( $log, qr/could not fork (?:background )?worker/, 'the postmaster could not fork a worker' );
finished_serially( 'no_fork', 'no worker slot' );
has_workers_again('no_fork');

done_testing();
