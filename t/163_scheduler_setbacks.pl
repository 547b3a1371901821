# A table that cannot be helped costs few tries, and keeps no other waiting. Futile vacuums are put
# off.
# Versions: any
use strict;
use warnings;

use ParvacTest    qw(set_conf sql);
use Queue         qw(dead_rows_table row_is use_multixacts use_xids);
use Scheduler     qw($OLD_AT_100K await_ticks hurry run_is runs_of start_scheduler_node);
use VacuumControl qw(hold log_position log_since poll_is release);
use Test::More;
use Time::HiRes qw(time);

my $node = start_scheduler_node( 'setbacks', 'parvac.scheduler_workers = 1' );
my $DUE  = 'autovacuum_vacuum_threshold = 0, autovacuum_vacuum_scale_factor = 0';

# Pauses of 2, 4, 8 ... seconds allow so many tries in the time since a start.
sub most_tries_since {
    my ($start) = @_;
    return int( log( time - $start + 2 ) / log 2 );
}

subtest 'setbacks' => sub {
    sql( $node, <<"SQL" );
CREATE FUNCTION fragile(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN id; END';
CREATE TABLE failing WITH (autovacuum_enabled = off) AS SELECT generate_series(1, 99) id;
CREATE INDEX ON failing (fragile(id));
CREATE OR REPLACE FUNCTION fragile(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN id / 0; END';
CREATE TABLE stuck WITH (autovacuum_multixact_freeze_max_age = 10000, parvac.naptime = 1) AS SELECT 1;
CREATE TABLE behind () WITH ($OLD_AT_100K, parvac.naptime = 1);
@{[ dead_rows_table( 'locked', 99, $DUE ) ]}
SQL

    # Only the scheduler's tries can find out that a multixact holds a table back.
    my $member = hold( $node, 'SELECT FROM stuck FOR KEY SHARE; SAVEPOINT s; SELECT FROM stuck FOR UPDATE' );
    my $start  = time;
    hurry( $node, 'failing', 'autovacuum_analyze_threshold = 0' );
    use_multixacts( $node, 10_100 );
    use_xids( $node, 90_000 );
    row_is( $node, 'behind', 'reason, state', 'wraparound|held back', 'a table is behind the horizon' );
    await_ticks( $node, 8 );

    my $errors = () = log_since( $node, 0 ) =~ /ERROR:  division by zero/g;
    ok( $errors >= 2 && $errors <= most_tries_since($start), "one that fails is tried $errors times" );
    my $tries = runs_of( $node, 'stuck' );
    ok( $tries >= 2 && $tries <= most_tries_since($start), "one that stays old $tries times" );
    is( runs_of( $node, 'behind' ), 0, 'and the one behind the horizon not at all' );
    release( $node, $member );
    run_is( $node, 'behind', 'reason', 'wraparound', 'until that moves' );
    sql( $node, 'DROP TABLE failing, stuck' );
};

subtest 'a locked table' => sub {
    set_conf( $node, autovacuum => 'off' );
    hurry( $node, 'locked' );
    my $locker   = hold( $node, 'LOCK locked IN SHARE MODE' );
    my $position = log_position($node);
    set_conf( $node, autovacuum => undef );
    await_ticks( $node, 3 );
    unlike( log_since( $node, $position ), qr/locked/, 'is passed over in silence' );
    release( $node, $locker );
    run_is( $node, 'locked', 'rows_removed', 99, 'and vacuumed later' );
};

subtest 'futile vacuums' => sub {
    my @tables = qw(held unscheduled);
    sql( $node, "CREATE TABLE $_ WITH ($DUE) AS SELECT generate_series(1, 99) id" ) for @tables;
    sql( $node, 'ALTER TABLE unscheduled SET (parvac.scheduled = off)' );
    my $holder = hold( $node, 'SELECT pg_current_xact_id()' );
    my $pid    = sql( $node, "SELECT pid $holder->{session}" );
    sql( $node, "DELETE FROM $_" ) for @tables;
    set_conf( $node, autovacuum_naptime => '1s' );

    my $totals = q{FROM parvac.tables WHERE relation = 'public.held'};
    run_is( $node, 'held', 'rows_left, limited_by', '99|horizon', 'the first vacuum runs' );
    sql( $node, 'BEGIN; INSERT INTO held SELECT generate_series(1, 50); ROLLBACK' );
    poll_is( $node, "SELECT put_off >= 3, vacuums $totals", 't|1', 'its repeats are put off' );
    is( sql( $node, 'SELECT put_off >= 3 FROM parvac.totals ORDER BY is_autovacuum' ), "f\nt", 'and counted' );
    row_is( $node, 'held', "state, detail ~ '\\m$pid\\M'", 'held back|t', 'the queue names the holder' );
    poll_is( $node, q{SELECT put_off, vacuums >= 3 FROM parvac.tables WHERE relation = 'public.unscheduled'},
        '0|t', 'parvac.scheduled = off puts off nothing' );

    poll_is( $node, "SELECT vacuums, rows_removed $totals", '2|50', "an aborted transaction's rows go all the same" );
    is( sql( $node, q{SELECT max(started_at) - min(started_at) >= '10 s' FROM parvac.history WHERE relation = 'public.held'} ),
        't', 'after ten naptimes' );

    sql( $node, 'VACUUM held' );
    is( sql( $node, "SELECT vacuums $totals" ), 3, 'a manual vacuum is never put off' );
    sql( $node, 'ALTER TABLE held SET (autovacuum_analyze_threshold = 0, parvac.naptime = "1d")' );
    poll_is( $node, q{SELECT pg_stat_get_autoanalyze_count('held'::regclass)}, 1, 'nor is an analyze' );

    set_conf( $node, autovacuum_naptime => '1d' );
    sql( $node, 'ALTER TABLE held SET (parvac.naptime = 1); INSERT INTO held VALUES (0)' );
    poll_is( $node, q{SELECT pg_stat_get_autoanalyze_count('held'::regclass)}, 2, "or the scheduler's" );

    release( $node, $holder );
    run_is( $node, 'held', 'rows_removed, rows_left', '99|0', 'the pause ends when the horizon moves' );
};

done_testing();
