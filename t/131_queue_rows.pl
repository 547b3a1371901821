# Each column, reason and state of parvac.queue, and how it follows DDL. At a naptime of a day,
# autovacuum stays away and only the counters can prompt a census.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(finish_sql set_conf sql start_node start_sql);
use Queue         qw(dead_rows_table row_is use_multixacts use_xids);
use VacuumControl qw(hold poll_is release);
use Test::More;

my $node = start_node(
    'rows',
    'autovacuum = on',
    'autovacuum_naptime = 1d',
    'autovacuum_vacuum_cost_delay = 0',
    'max_prepared_transactions = 1'
);

sub pid_of {
    my ($hold) = @_;
    return sql( $node, "SELECT pid $hold->{session}" );
}

subtest 'reasons and order' => sub {
    my $before = sql( $node, 'SELECT now()' );
    sql( $node, <<"SQL" );
@{[ dead_rows_table( 'dead', 200, 'autovacuum_analyze_threshold = 1000' ) ]}
@{[ dead_rows_table( 'deader', 900, 'autovacuum_analyze_threshold = 9000' ) ]}
@{[ dead_rows_table( 'slow', 900, 'autovacuum_vacuum_cost_limit = 1, autovacuum_vacuum_cost_delay = 100, autovacuum_analyze_threshold = 9000' ) ]}
CREATE TABLE inserted AS SELECT generate_series(1, 1001);
CREATE TABLE changed AS SELECT generate_series(1, 51);
CREATE TABLE quiet AS SELECT generate_series(1, 50);
CREATE TABLE old () WITH (autovacuum_freeze_max_age = 100000, autovacuum_enabled = off);
CREATE TABLE old_multi () WITH (autovacuum_multixact_freeze_max_age = 10000);
SQL
    row_is(
        $node, 'dead',
        "datname, relid = 'dead'::regclass, part_of, reason, state, detail, score, dead_rows,"
          . " due_since BETWEEN '$before' AND now()",
        'postgres|t||dead rows|waiting||4|200|t',
        'dead rows'
    );
    row_is( $node, 'inserted', 'reason', 'inserts', 'inserts' );
    row_is( $node, 'changed',  'reason', 'analyze', 'analyze' );
    row_is( $node, $_,         'reason', q{},       "$_ is not due" ) for qw(quiet old old_multi);
    row_is( $node, 'slow', 'expected_ms > 1000', 't', 'a low rate makes for a long time' );
    row_is( $node, 'deader', 'expected_ms BETWEEN 1 AND 100', 't', 'and none for a short one' );

    use_multixacts( $node, 10_100 );
    row_is( $node, 'old_multi', 'reason, mxid_age = (SELECT mxid_age(relminmxid) FROM pg_class'
          . ' WHERE oid = relid)', 'multixact|t', 'multixact' );
    use_xids( $node, 81_000 );
    row_is( $node, 'old', 'reason, state, xid_age = (SELECT age(relfrozenxid) FROM pg_class'
          . ' WHERE oid = relid)', 'wraparound|waiting|t', 'wraparound, whatever autovacuum_enabled says' );
    row_is( $node, 'old', q{failsafe_in BETWEEN '1 hour' AND '1 year'},
        't', 'the failsafe is a time away while XIDs are used' );

    # "slow" starts with the higher score. "dead" overtakes it within seconds, and stays ahead.
    poll_is(
        $node,
        q{SELECT string_agg(relid::regclass::text, ' ' ORDER BY position) FROM parvac.queue}
          . q{ WHERE relation ~ '^public[.](old|dead|slow)'},
        'old old_multi deader dead slow', 'the oldest go first, then high scores and short work'
    );
    is( sql( $node, 'SELECT count(DISTINCT position) = max(position) FROM parvac.queue' ),
        't', 'positions have no gaps' );
};

subtest 'disabled' => sub {
    sql( $node, 'ALTER TABLE dead SET (autovacuum_enabled = off)' );
    row_is( $node, 'dead', q{state, position, detail ~ 'autovacuum_enabled'},
        'disabled||t', 'by its option' );
    set_conf( $node, autovacuum => 'off' );
    row_is( $node, $_, q{state, detail}, 'disabled|The setting autovacuum is off.', "$_: by the setting" )
      for qw(deader old);
    set_conf( $node, autovacuum => 'on', autovacuum_analyze_threshold => 49 );
    row_is( $node, 'quiet', 'reason', 'analyze', 'a reload changes what is due' );
};

subtest 'locked' => sub {
    my $reader = hold( $node, 'LOCK deader IN ROW EXCLUSIVE MODE' );
    row_is( $node, 'deader', 'state', 'waiting', 'a writer is no obstacle' );
    my $waiter = start_sql( $node, 'BEGIN', 'LOCK deader' );
    row_is( $node, 'deader', q{state, detail ~ 'is waiting for AccessExclusiveLock'},
        'locked|t', 'DDL that queues behind it is' );
    release( $node, $reader );
    finish_sql($waiter);

    sql( $node, q{BEGIN; LOCK deader IN SHARE MODE; PREPARE TRANSACTION 'locker'} );
    row_is( $node, 'deader', 'state, detail',
        'locked|A prepared transaction holds ShareLock on the table.', 'so is a prepared one' );
    sql( $node, q{ROLLBACK PREPARED 'locker'} );
    row_is( $node, 'deader', 'state', 'waiting', 'until it ends' );
};

subtest 'DDL' => sub {
    $node->safe_psql( 'postgres', <<"SQL" );
@{[ map { dead_rows_table( $_, 99 ) } qw(renamed truncated dropped) ]}
CREATE TABLE top (id int, v text) PARTITION BY RANGE (id);
CREATE TABLE middle PARTITION OF top DEFAULT PARTITION BY RANGE (id);
CREATE TABLE leaf PARTITION OF middle DEFAULT;
ALTER TABLE leaf ALTER v SET STORAGE EXTERNAL;
INSERT INTO top SELECT id, repeat('x', 3000) FROM generate_series(1, 60) id;
DELETE FROM top;
CREATE DATABASE first;
\\c first
@{[ dead_rows_table( 'elsewhere', 99 ) ]}
SQL
    row_is( $node, 'elsewhere', 'datname', 'first',     'a new database is seen' );
    row_is( $node, 'truncated', 'reason',  'dead rows', 'a new table too' );
    row_is( $node, 'leaf', 'part_of', 'public.top', 'a partition is part of its topmost parent' );
    poll_is( $node, q{SELECT relation ~ '^pg_toast[.]' FROM parvac.queue WHERE part_of = 'public.leaf'},
        't', 'a TOAST table is part of its table' );

    sql( $node, <<'SQL' );
ALTER TABLE renamed RENAME TO "It's new"; TRUNCATE truncated; DROP TABLE dropped;
ALTER DATABASE first RENAME TO second
SQL
    row_is( $node, q{"It's new"}, 'reason',            'dead rows', 'a table is renamed' );
    row_is( $node, 'truncated',   'reason, dead_rows', 'analyze|0', 'truncated' );
    row_is( $node, 'dropped',     'reason',            q{},         'dropped' );
    row_is( $node, 'elsewhere',   'datname',           'second',    'a database is renamed' );

    sql( $node, 'CREATE ROLE nosy; CREATE ROLE watcher IN ROLE pg_read_all_stats' );
    for my $source (qw(parvac.queue parvac.read_queue())) {
        my ( $rows, $error ) = finish_sql( start_sql( $node, 'SET ROLE nosy', "SELECT * FROM $source" ) );
        like( "$rows$error", qr/\AERROR:  permission denied/, "$source needs a privilege" );
    }
    is( sql( $node, q{SET ROLE watcher; SELECT datname FROM parvac.queue WHERE relation ~ 'elsewhere'} ),
        'second', 'which pg_read_all_stats has' );

    sql( $node, 'DROP DATABASE second' );
    row_is( $node, 'elsewhere', 'datname', q{}, 'a database is dropped' );

    sql( $node, 'VACUUM (FREEZE) old' );
    row_is( $node, 'old', 'reason', q{}, 'a manual vacuum makes a table young' );
};

subtest 'with autovacuum at work' => sub {
    sql( $node, <<"SQL" );
CREATE TABLE held AS SELECT generate_series(1, 99) id;
CREATE TABLE crawling WITH (autovacuum_vacuum_cost_limit = 1, autovacuum_vacuum_cost_delay = 100)
    AS SELECT generate_series(1, 100000) id;
SQL
    my $locker = hold( $node, 'LOCK deader IN SHARE MODE' );
    my $pid    = pid_of($locker);
    sql( $node, 'DELETE FROM held' );
    row_is( $node, 'held', 'reason, state', 'dead rows|waiting', 'no vacuum has tried a table' );

    set_conf( $node, autovacuum_naptime => '1s' );
    row_is( $node, 'held', "state, position, detail ~ '\\m$pid\\M'",
        'held back||t', 'once one has, the table is held back, and by whom' );
    row_is( $node, 'crawling', 'reason, state, position, detail', 'inserts|running||', 'running' );
    $node->wait_for_log(qr/skipping vacuum of "deader" --- lock not available/);
    row_is( $node, 'deader', 'state, detail',
        "locked|Process $pid holds ShareLock on the table.", 'a skipped table is locked, and by whom' );

    sql( $node, q{SELECT pg_stat_reset_single_table_counters('crawling'::regclass)} );
    release( $node, $locker );
    row_is( $node, $_, 'state', q{}, "$_ leaves the queue once it is vacuumed" ) for qw(held deader);
    row_is( $node, 'crawling', 'reason, state', 'inserts|running', 'a running one stays, due or not' );
};

done_testing();
