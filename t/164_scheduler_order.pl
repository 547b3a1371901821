# Which table goes first, in which lane, and with how much of the budget.
# Versions: any
use strict;
use warnings;

use ParvacTest    qw(finish_sql set_conf sql start_sql);
use Queue         qw(dead_rows_table row_is use_xids);
use Scheduler     qw($CRAWL $OLD_AT_100K await_ticks hurry run_is runs_of start_crawling start_scheduler_node worker_on);
use VacuumControl qw(create_paced_table create_wide_table hold_step poll_is release_step);
use Test::More;

my $node = start_scheduler_node( 'order', 'parvac.scheduler_workers = 1', 'wal_level = logical', 'max_replication_slots = 1', 'deadlock_timeout = 100ms' );

subtest 'the oldest first, in whichever database' => sub {
    set_conf( $node, autovacuum => 'off' );
    sql( $node, 'CREATE DATABASE other' );
    my @databases = qw(other postgres other postgres);
    $node->safe_psql( $databases[$_], "CREATE TABLE old$_ () WITH ($OLD_AT_100K)" ) for 0 .. 3;
    sql( $node, dead_rows_table( 'bloated', 9999 ) );
    hurry( $node, 'bloated' );
    use_xids( $node, 100_001 );
    poll_is( $node, q{SELECT count(*) FROM parvac.queue WHERE reason = 'wraparound'}, 4, 'four tables are too old' );
    set_conf( $node, autovacuum => undef );
    poll_is( $node, q{SELECT string_agg(substr(relation, 8), ' ' ORDER BY run_id) FROM parvac.history},
        'old0 old1 old2 old3 bloated', 'they wait for no naptime' );
    sql( $node, 'DROP TABLE old1, old3; DROP DATABASE other' );
};

subtest 'a lane for short vacuums' => sub {
    set_conf( $node, 'parvac.scheduler_workers' => 2 );
    start_crawling( $node, 'giant' );
    create_wide_table( $node, 'second_giant', 3000 );
    sql( $node, 'DELETE FROM second_giant WHERE id = 1' );
    hurry( $node, 'second_giant', $CRAWL );
    my $before = sql( $node, 'SELECT now()' );
    await_ticks( $node, 3 );
    row_is( $node, 'second_giant', 'state', 'waiting', 'a long one does not take the last' );

    # Not by the gaps: a run that starts late is closer to the next.
    is( sql( $node, <<"SQL" ), 't', 'a table starts at most once in its naptime' );
SELECT max(started_at) - '$before' >= (count(*) - 1) * interval '0.95 s'
FROM parvac.history WHERE relation = 'public.clock'
SQL

    my ($index) = create_paced_table( $node, 'deceptive', 1 );
    hold_step( $node, 'bulkdelete', $index );
    hurry( $node, 'deceptive' );
    worker_on( $node, 'deceptive' );
    await_ticks( $node, 3 );
    run_is( $node, 'deceptive', 'outcome', 'canceled', 'one that was taken for short gives it back' );
    is( runs_of( $node, 'deceptive' ), 1, 'and does not get it again' );
    release_step( $node, 'bulkdelete', $index );
    sql( $node, 'DROP TABLE second_giant; DROP TABLE giant' );
    run_is( $node, 'deceptive', 'outcome', 'completed', 'but the other, once that is free' );
};

subtest 'the budget' => sub {
    set_conf(
        $node,
        'parvac.scheduler_workers'   => 5,
        autovacuum_vacuum_cost_delay => 100,
        autovacuum_vacuum_cost_limit => 10
    );
    create_wide_table( $node, $_, 3000 ) for qw(old young);
    sql( $node, "DELETE FROM young WHERE id = 1; ALTER TABLE old SET (autovacuum_enabled = on, $OLD_AT_100K)" );
    set_conf( $node, autovacuum => 'off' );
    use_xids( $node, 100_001 );
    set_conf( $node, autovacuum => undef );
    hurry( $node, 'young' );
    my $rates = q{SELECT string_agg(round(cost_rate) || ' ' || at_risk, ', ' ORDER BY relation) FROM parvac.activity WHERE relation ~ 'old|young'};
    poll_is( $node, $rates, '50 false, 50 false', "is autovacuum's, shared evenly" );

    my $migration = start_sql( $node, 'SET application_name = migration', 'ALTER TABLE old ADD c int' );
    poll_is( $node, $rates, '90 true, 10 false', 'a vacuum that keeps a session waiting gets nine tenths' );
    set_conf( $node, 'parvac.scheduler_workers' => 0 );
    poll_is( $node, $rates, '50 true, 50 false', 'but not without the scheduler' );
    set_conf( $node, 'parvac.scheduler_workers' => 5 );
    poll_is( $node, $rates, '90 true, 10 false', 'with it, again' );
    sql( $node, q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'migration'} );
    finish_sql($migration);
    poll_is( $node, $rates, '50 false, 50 false', 'and only while it waits' );
};

subtest 'near the failsafe' => sub {
    $node->append_conf( 'postgresql.conf', "autovacuum_freeze_max_age = 200000\nvacuum_failsafe_age = 250000" );
    set_conf( $node, autovacuum_vacuum_cost_limit => 10_000 );
    sql( $node, 'DROP TABLE old; DROP TABLE young' );
    $node->command_ok( [qw(vacuumdb --all --freeze --quiet)], 'all is frozen' );
    sql( $node, 'ALTER DATABASE template0 ALLOW_CONNECTIONS on' );
    $node->safe_psql( 'template0', 'VACUUM FREEZE' );
    set_conf( $node, autovacuum_vacuum_cost_limit => 10 );
    $node->restart;

    sql( $node, q{SELECT pg_create_logical_replication_slot('stale', 'pgoutput')} );
    create_wide_table( $node, $_, 3000 ) for qw(free held);
    sql( $node, 'ALTER TABLE held SET LOGGED; ALTER TABLE held SET (user_catalog_table = on)' );
    use_xids( $node, 130_000 );
    sql( $node, 'DELETE FROM free WHERE id = 1; DELETE FROM held WHERE id = 1' );
    hurry( $node, [qw(free held)] );
    poll_is( $node, q{SELECT string_agg(substr(relation, 8) || ' ' || round(cost_rate) || ' ' || at_risk, ', ' ORDER BY relation) FROM parvac.activity},
        'free 90 true, held 10 false', 'a table past half of its age is favored, unless a stale slot holds it' );
};

done_testing();
