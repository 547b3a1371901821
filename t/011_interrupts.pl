# Whatever ends a vacuum ends its sleep too, which here would last for hours.
# Versions: 15 18
use strict;
use warnings;

use List::Util    qw(any);
use ParvacTest    qw(poll sql set_conf last_run start_sql finish_sql indexes_are_sound);
use VacuumControl qw(
  start_controlled_node create_slow_table load_function processes_of finish_held start_asleep
  supervisor_pid wait_for log_since
);
use Test::More;

my $node = start_controlled_node('interrupts');

sub is_running {
    my ($pid) = @_;
    open my $stat, '<', "/proc/$pid/stat" or return 0;
    my $line = <$stat> // q{};
    close $stat or return 0;
    return $line =~ /[)] [^Z]/;
}

sub pids {
    my ($clause) = @_;
    return split /\n/, sql( $node, "SELECT pid $clause" );
}

sub all_exit {
    my ( $label, @pids ) = @_;
    my $none_left = sub {
        !any { is_running($_) } @pids;
    };
    return ok( poll($none_left), $label );
}

sub start_sleepers {
    my ($prefix) = @_;
    create_slow_table( $node, "${prefix}_$_" ) for qw(manual automatic);
    return (
        start_asleep(
            $node, "${prefix}_manual", commands => ["VACUUM (PARALLEL 2) ${prefix}_manual"]
        ),
        start_asleep( $node, "${prefix}_automatic" )
    );
}

subtest 'a cancel just before the sleep' => sub {
    load_function( $node, 'cancel_before_sleep', 'cancel_before_sleep() RETURNS void' );
    create_slow_table( $node, 'raced' );
    my ( undef, $messages ) = finish_sql( start_sql( $node, <<'SQL', 'VACUUM raced' ) );
SET vacuum_cost_limit = 1;
SET vacuum_cost_delay = 100;
SET vacuum_cost_page_hit = 10000;
SELECT cancel_before_sleep();
SQL
    like(
        $messages,
        qr/\ANOTICE: +canceling just before the sleep\nERROR: +canceling statement/,
        'it is not slept through'
    );
};

for my $action (qw(cancel terminate)) {
    subtest "pg_${action}_backend" => sub {
        for my $vacuum ( start_sleepers($action) ) {
            my @pids = pids( processes_of( $vacuum->{pid} ) );

            # Or autovacuum would come back.
            set_conf( $node, autovacuum => 'off' );
            sql( $node, "SELECT pg_${action}_backend($vacuum->{pid})" );
            finish_held( $node, $vacuum );
            all_exit( "$vacuum->{table}: the leader and its workers end", @pids );
            is( last_run( $node, $vacuum->{table}, 'outcome' ), 'canceled', 'history says why' );
            sql( $node, "DROP TABLE $vacuum->{table}" );
        }
        set_conf( $node, autovacuum => undef );
    };
}

subtest 'fast shutdown' => sub {
    my ($manual) = start_sleepers('stopped');
    ok( $node->stop( 'fast', fail_ok => 1 ), 'the server stops' );
    like( ( finish_sql( $manual->{job} ) )[1], qr/FATAL: +terminating/, 'the client is told' );
    $node->start;
    unlike( log_since( $node, 0 ), qr/not properly shut down/, 'the shutdown was clean' );
    sql( $node, 'DROP TABLE stopped_automatic' );
};

# With assertions, a leader trips one as it exits, like the leader of any parallel query.
subtest 'postmaster death' => sub {
    my ( $manual, $automatic ) = start_sleepers('orphaned');
    my @sleepers = map { pids( processes_of( $_->{pid} ) ) } $manual, $automatic;
    my @others   = pids('FROM pg_stat_activity');
    push @sleepers, supervisor_pid($node);
    $node->kill9;
    all_exit( 'leaders, workers and the supervisor exit', @sleepers );
    finish_sql( $manual->{job} );

    # A new postmaster removes the shared memory that the old one left.
    all_exit( 'and so does the rest of the server', @others );

    # Until init reaps the old one, its lock files would count as live.
    unlink $node->data_dir . '/postmaster.pid', $node->host . '/.s.PGSQL.' . $node->port . '.lock';
    wait_for( 'a restart', sub { $node->start( fail_ok => 1 ) } );
    sql( $node, 'VACUUM (PARALLEL 2) orphaned_manual' );
    indexes_are_sound( $node, 'orphaned_manual', 'the next vacuum leaves sound indexes' );
};

done_testing();
