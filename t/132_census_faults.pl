# A census is in nobody's way, and is taken again if it is ended. The log stays quiet, and
# parvac.status tells the truth. The server has its default number of worker slots.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest qw(finish_sql sql start_node start_sql wait_until);
use PostgreSQL::Test::Utils qw(slurp_file);
use Queue         qw(dead_rows_table parvac_complaints row_is status_matches);
use VacuumControl qw(log_position log_since wait_for);
use Test::More;

my $node = start_node( 'census', 'max_worker_processes = 8', 'restart_after_crash = on' );
my $census = q{FROM pg_stat_activity WHERE backend_type = 'parvac census'};

# Returns the function that ends it.
sub lock_catalog_of {
    my ($database) = @_;
    my $job = start_sql( $node, "\\c $database", 'BEGIN', 'LOCK pg_inherits', 'SELECT pg_sleep(3600)' );
    my $session = q{FROM pg_stat_activity WHERE wait_event = 'PgSleep'};
    wait_until( $node, "SELECT count(*) = 1 $session" );
    sql( $node, 'SELECT pg_current_xact_id()' );
    my $pid = sql( $node, "SELECT pid $session" );
    return sub {
        sql( $node, "SELECT pg_cancel_backend($pid)" );
        finish_sql($job);
        wait_for( 'its exit', sub { !kill 0, $pid } );
    };
}

# Stops a census in mid-transaction, and returns its pid.
sub stop_census_of {
    my ($database) = @_;
    my $unlock     = lock_catalog_of($database);
    my $waiting    = "SELECT pid $census AND wait_event_type = 'Lock'";
    my $pid        = wait_for(
        'a census',
        sub {
            my $found = sql( $node, $waiting ) or return;
            kill 'STOP', $found;
            return $found if sql( $node, $waiting ) eq $found;
            kill 'CONT', $found;
            return;
        }
    );
    $unlock->();
    return $pid;
}

sub continue_when_terminated {
    my ($pid) = @_;
    my $sigterm = 1 << 14;
    wait_for( 'SIGTERM', sub { hex( ( slurp_file("/proc/$pid/status") =~ /ShdPnd:\s*\w{8}(\w+)/ )[0] ) & $sigterm } );
    kill 'CONT', $pid;
    return;
}

sub gives_way {
    my ( $pid, @commands ) = @_;
    my $job = start_sql( $node, @commands );
    continue_when_terminated($pid);
    return is( ( finish_sql($job) )[1], q{}, "gives way to $commands[-1]" );
}

status_matches( $node, 't', 'covers 3 of 3 databases', 'the default slots are enough' );
is( sql( $node, <<'SQL' ), 'f', 'template0 gets no statistics, which would bring autovacuum' );
SELECT pg_stat_have_stats('database', oid::int, 0) FROM pg_database WHERE datname = 'template0'
SQL

sql( $node, 'CREATE ROLE owner; CREATE DATABASE victim OWNER owner' );
$node->safe_psql( 'victim', <<"SQL" );
CREATE TABLE whole (id int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF whole DEFAULT;
CREATE TABLE swept AS SELECT generate_series(1, 10);
@{[ dead_rows_table( 'known', 99 ) ]}
SQL
row_is( $node, 'known', 'datname', 'victim', 'another database is known' );
my $position = log_position($node);

subtest 'a locked catalog' => sub {
    my $unlock = lock_catalog_of('victim');
    my $traces = q{SELECT xact_commit, xact_rollback, sessions FROM pg_stat_database}
      . q{ WHERE datname = 'victim'};
    status_matches( $node, 'f', 'OID \d+ keeps finding a catalog', 'status says so, without a name' );
    my $before = sql( $node, $traces );
    wait_until( $node, "SELECT count(*) = $_ $census AND datname = 'victim'" ) for 1, 0;
    is( sql( $node, $traces ), $before, 'a census leaves no trace in the statistics' );
    sql( $node, dead_rows_table( 'meanwhile', 99 ) );
    row_is( $node, 'meanwhile', 'datname', 'postgres', 'other databases are followed' );
    row_is( $node, 'known',     'datname', 'victim',   'and what was known stays' );
    $unlock->();
    status_matches( $node, 't', 'covers 4 of 4', 'until it is unlocked' );
};

subtest 'a census in mid-transaction' => sub {
    my $pid = stop_census_of('victim');
    is( sql( $node, "SELECT datname, query, backend_xid, backend_xmin IS NOT NULL $census" ),
        'victim|parvac: listing the tables||t', 'has a name and a snapshot, but no XID' );
    my ( undef, $report ) =
      finish_sql( start_sql( $node, '\c victim', 'DELETE FROM swept', 'VACUUM VERBOSE swept' ) );
    like( $report, qr/tuples: 10 removed/, 'keeps no dead row from a vacuum' );

    ( undef, $report ) = finish_sql( start_sql( $node, '\c victim', <<'SQL' ) );
SET lock_timeout = '1ms';
ALTER TABLE whole DETACH PARTITION part; ALTER TABLE whole ATTACH PARTITION part DEFAULT;
CREATE INDEX ON swept (generate_series); TRUNCATE swept; DROP TABLE swept
SQL
    is( $report, q{}, 'holds no lock that DDL needs' );
    gives_way( $pid, 'CREATE DATABASE clone TEMPLATE victim' );
    gives_way( stop_census_of('victim'), 'ALTER DATABASE victim RENAME TO renamed' );
    gives_way( stop_census_of('renamed'), 'SET ROLE owner', 'DROP DATABASE renamed WITH (FORCE)' );
    sql( $node, 'CREATE DATABASE victim TEMPLATE clone' );
    gives_way( stop_census_of('clone'), 'DROP DATABASE clone' );
};

subtest 'ended' => sub {
    for my $signal (qw(INT TERM)) {
        my $pid = stop_census_of('victim');
        kill $_, $pid for $signal, 'CONT';
        $node->safe_psql( 'victim', dead_rows_table( "after_$signal", 99 ) );
        row_is( $node, lc "after_$signal", 'datname', 'victim', "after SIG$signal, another comes" );
    }
    status_matches( $node, 't', 'covers 4 of 4', 'and all is well' );
    is_deeply( [ grep { !/canceling statement due to user request/ } @{ parvac_complaints( log_since( $node, $position ) ) } ],
        [], 'none of this is logged' );

    # The server starts afresh, as after the death of any process that uses its shared memory.
    kill 'KILL', stop_census_of('victim');
    $node->wait_for_log( qr/reinitializing.*ready to accept connections/s, $position );
    sql( $node, dead_rows_table( 'after_kill', 99 ) );
    row_is( $node, 'after_kill', 'reason', 'dead rows', 'after SIGKILL too' );
};

subtest 'a smart shutdown' => sub {
    my $pid = stop_census_of('victim');
    $position = log_position($node);
    kill 'TERM', slurp_file( $node->data_dir . '/postmaster.pid' ) =~ /(\d+)/;
    continue_when_terminated($pid);
    ok( $node->wait_for_log( qr/database system is shut down/, $position ), 'ends the census' );
    wait_for( 'the postmaster to exit', sub { !-e $node->data_dir . '/postmaster.pid' } );
    $node->stop( 'fast', fail_ok => 1 );
};

done_testing();
