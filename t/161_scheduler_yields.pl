# The scheduler's vacuums give way as autovacuum's do, and no longer once their table is too old.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(finish_sql set_conf sql start_sql wait_until);
use Queue         qw(dead_rows_table row_is use_multixacts use_xids);
use Scheduler     qw($CRAWL $OLD_AT_100K await_ticks run_is runs_of start_crawling start_scheduler_node worker_on);
use VacuumControl qw(create_wide_table hold log_position log_since poll_is release wait_for);
use Test::More;

my $node = start_scheduler_node( 'yields', 'deadlock_timeout = 100ms', 'log_lock_waits = on' );

sub activity_is {
    my ( $pid, $expressions, $expected, $label ) = @_;
    return poll_is( $node, "SELECT $expressions FROM parvac.activity WHERE pid = $pid", $expected, $label );
}

subtest 'DDL' => sub {
    my $pid = start_crawling( $node, 'crawling' );
    is( sql( $node, 'SELECT count(*) FROM parvac.horizon' ), 0, 'it is no holder' );
    sql( $node, dead_rows_table( 'other', 99 ) );
    sql( $node, 'VACUUM other' );
    run_is( $node, 'other', 'rows_removed, rows_left', '99|0', 'and holds back no vacuum' );

    sql( $node, 'ALTER TABLE crawling ADD c int' );
    run_is( $node, 'crawling', 'outcome', 'canceled', 'it yields to ALTER TABLE' );
    like( log_since( $node, 0 ),
        qr/ERROR:  canceling autovacuum task\n.*CONTEXT:(?:.*\n)+?\tautomatic vacuum of table "postgres.public.crawling"/,
        'and says so as autovacuum does' );
    isnt( worker_on( $node, 'crawling' ), $pid, 'later it starts again' );
    sql( $node, 'DROP TABLE crawling' );
};

subtest 'databases' => sub {
    sql( $node, 'CREATE DATABASE original' );
    $node->safe_psql( 'original', <<"SQL" );
CREATE TABLE slow WITH (fillfactor = 10, $CRAWL, autovacuum_vacuum_threshold = 0, parvac.naptime = 1)
    AS SELECT repeat('x', 450) FROM generate_series(1, 1000);
DELETE FROM slow
SQL
    for my $command ( 'CREATE DATABASE duplicate TEMPLATE original', 'DROP DATABASE original' ) {
        worker_on( $node, 'slow' );
        is( ( finish_sql( start_sql( $node, $command ) ) )[1], q{}, $command );
    }
    sql( $node, 'DROP DATABASE duplicate' );

    sql( $node, 'CREATE ROLE owner; CREATE DATABASE owned OWNER owner' );
    $node->safe_psql( 'owned', dead_rows_table( 'brief', 99, 'autovacuum_vacuum_threshold = 0, parvac.naptime = 1' ) );
    wait_until( $node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = 'owned' AND backend_type = 'autovacuum worker' AND state = 'idle'} );
    is( ( finish_sql( start_sql( $node, 'SET ROLE owner', 'DROP DATABASE owned WITH (FORCE)' ) ) )[1], q{}, 'an idle worker does not stop its owner' );
};

subtest 'freezing ahead' => sub {
    create_wide_table( $node, 'aging', 3000 );
    sql( $node, <<"SQL" );
VACUUM aging;
ALTER TABLE aging SET (autovacuum_enabled = on, $OLD_AT_100K, $CRAWL);
CREATE TABLE quiet WITH ($OLD_AT_100K) AS SELECT generate_series(1, 10000);
CREATE TABLE unscheduled () WITH ($OLD_AT_100K, parvac.scheduled = off);
CREATE TABLE shared_rows WITH (autovacuum_multixact_freeze_max_age = 10000) AS SELECT 1;
VACUUM quiet
SQL
    my $ages = q{SELECT age(relfrozenxid) < 51000, mxid_age(relminmxid) < 5100 FROM pg_class WHERE relname =};
    use_multixacts( $node, 9100 );
    run_is( $node, 'shared_rows', 'reason, started_by', 'freeze ahead|scheduler', 'for multixacts' );
    like( sql( $node, "$ages 'shared_rows'" ), qr/[|]t/, 'whose age falls' );

    my $use_until = sub {
        use_xids( $node, $_[0] - sql( $node, q{SELECT age(relfrozenxid) FROM pg_class WHERE relname = 'aging'} ) );
    };
    $use_until->(89_000);
    await_ticks( $node, 2 );
    is( runs_of( $node, 'quiet' ), 1, 'not below nine tenths of the freeze age' );
    $use_until->(91_000);
    run_is( $node, 'quiet', 'reason, outcome', 'freeze ahead|completed', 'but above' );
    like( sql( $node, "$ages 'quiet'" ), qr/t[|]/, 'and the age falls, although all pages were visible' );
    row_is( $node, 'unscheduled', q{reason, state, detail ~ 'parvac.scheduled'},
        'freeze ahead|disabled|t', 'a table that is left out shows in the queue' );
    sql( $node, 'DROP TABLE unscheduled' );

    worker_on( $node, 'aging' );
    sql( $node, 'ALTER TABLE aging ADD c int' );
    run_is( $node, 'aging', 'reason, outcome', 'freeze ahead|canceled', 'such a vacuum yields' );

    my $pid = worker_on( $node, 'aging' );
    $use_until->(100_001);
    poll_is( $node, "SELECT query FROM pg_stat_activity WHERE pid = $pid",
        'autovacuum: VACUUM public.aging (to prevent wraparound)', 'until the freeze age' );

    my $position = log_position($node);
    set_conf( $node, autovacuum_naptime => '1s' );
    $node->wait_for_log( qr/still waiting for ShareUpdateExclusiveLock/, $position );
    activity_is( $pid, 'at_risk, blocked_pids', 'f|{}', "autovacuum's worker waits, and is no session" );

    my $migration = start_sql( $node, 'ALTER TABLE aging ADD d int' );
    $node->wait_for_log( qr/still waiting for AccessExclusiveLock/, $position );
    activity_is( $pid, 'at_risk, cardinality(blocked_pids)', 't|1', 'DDL waits too' );

    sql( $node, "SELECT parvac.set_cost_rate($pid, 'Infinity')" );
    is( ( finish_sql($migration) )[1], q{}, 'until the end' );
    is( sql( $node, q{SELECT string_agg(started_by || ' ' || outcome, ', ' ORDER BY run_id) FROM parvac.history WHERE relation = 'public.aging'} ),
        'manual completed, scheduler canceled, scheduler completed', 'nobody has canceled it, or repeats it' );
};

subtest "autovacuum's visits" => sub {
    set_conf( $node, autovacuum_naptime => '1d' );
    wait_until( $node, q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'autovacuum worker'} );
    start_crawling( $node, 'taken' );
    sql( $node, dead_rows_table( 'locked', 99, 'autovacuum_vacuum_threshold = 0' ) );
    my $locker   = hold( $node, 'LOCK locked IN SHARE MODE' );
    my $position = log_position($node);
    set_conf( $node, autovacuum_naptime => '1s' );
    wait_for( 'two visits', sub { ( () = log_since( $node, $position ) =~ /skipping vacuum of "locked"/g ) >= 2 } );
    unlike( log_since( $node, $position ), qr/skipping vacuum of "taken"/, "do not log the scheduler's lock" );
    release( $node, $locker );
};

done_testing();
