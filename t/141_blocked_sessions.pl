# A session that waits behind any part of a vacuum shows, under the name of the table that it wants.
# Versions: 15 18
use strict;
use warnings;

use Test::More;

use ParvacFaults qw(consume_xids);
use ParvacTest   qw(sql wait_until start_sql finish_sql);
use VacuumControl qw(
  start_scenario_node create_paced_table create_wide_table hold_step release_step wait_until_held
  hold hold_indexes release wait_for poll_is
);

# No waiting session gets an autovacuum canceled.
my $node = start_scenario_node(
    'blocked',
    q{deadlock_timeout = '1h'},
    'autovacuum_freeze_max_age = 100000',
    'vacuum_failsafe_age = 0'
);

# Starts a statement, and returns once it waits for a lock.
sub start_waiter {
    my ($statement) = @_;
    my $job         = start_sql( $node, $statement );
    my $pid         = wait_for(
        $statement,
        sub {
            sql( $node,
                "SELECT pid FROM pg_stat_activity WHERE query = '$statement'"
                  . q{ AND wait_event_type = 'Lock'} );
        }
    );
    return ( $job, $pid );
}

my @indexes = create_paced_table( $node, 'orders', 2 );
hold_step( $node, $_, @indexes ) for qw(bulkdelete cleanup);
my $vacuum = start_sql( $node, 'VACUUM (PARALLEL 1) orders' );
wait_until_held( $node, 2 );
is(
    sql( $node, 'SELECT started_by, reason, part_of, at_risk, phase, blocked_pids FROM parvac.activity' ),
    'manual|||f|vacuuming indexes|{}',
    'a vacuum that nobody waits for'
);

my ( $migration, $pid ) = start_waiter('ALTER TABLE orders ADD note text');
my ($reader) = start_waiter('SELECT FROM orders');
is( sql( $node, 'SELECT relation, blocked_pids, at_risk FROM parvac.activity' ),
    "public.orders|{$pid}|f", 'the migration shows, and not the query that waits behind it' );

release_step( $node, 'bulkdelete', @indexes );
poll_is(
    $node,
    'SELECT a.phase, p.phase FROM parvac.activity a JOIN pg_stat_progress_vacuum p USING (pid)',
    'cleaning up indexes|cleaning up indexes',
    q{the phase is the server's}
);
release_step( $node, 'cleanup', @indexes );
finish_sql($_) for $vacuum, $migration, $reader;

sql( $node, <<'SQL' );
CREATE TABLE documents (body text);
ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
INSERT INTO documents SELECT repeat('x', 5000) FROM generate_series(1, 20);
DELETE FROM documents;
SQL
my $pin = hold_indexes( $node, sql( $node, <<'SQL' ) );
SELECT indexrelid::regclass FROM pg_index JOIN pg_class ON indrelid = reltoastrelid
WHERE relname = 'documents'
SQL
$vacuum = start_sql( $node, 'VACUUM documents' );
wait_until( $node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'BufferPin'} );
( $migration, $pid ) = start_waiter('ALTER TABLE documents ADD title text');
is( sql( $node, q{SELECT relation ~ '^pg_toast', part_of, blocked_pids FROM parvac.activity} ),
    "t|public.documents|{$pid}", 'behind the TOAST part' );
release( $node, $pin );
finish_sql($_) for $vacuum, $migration;

# The ANALYZE of this table waits for an advisory lock in an index expression.
sql( $node, <<'SQL' );
CREATE TABLE events (id int) PARTITION BY RANGE (id);
CREATE TABLE events_rest PARTITION OF events DEFAULT WITH (autovacuum_enabled = off);
CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN $1; END';
CREATE INDEX ON events_rest (gate(id));
SQL
my $analysis = 'SELECT datname, relation, part_of, relid = relation::regclass, started_by,'
  . ' cost_rate, blocked_pids FROM parvac.analyze_activity';
my %start = (
    manual     => sub { start_sql( $node, 'VACUUM ANALYZE events_rest' ) },
    autovacuum => sub {
        sql( $node, <<'SQL' );
ALTER TABLE events_rest SET (autovacuum_enabled = on, autovacuum_analyze_threshold = 0)
SQL
        return;
    },
);
for my $kind (qw(manual autovacuum)) {
    sql( $node, 'INSERT INTO events SELECT generate_series(1, 100)' );
    my $gate = hold( $node, 'SELECT pg_advisory_xact_lock(1)' );
    my @jobs = $start{$kind}->();
    wait_until( $node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'advisory'} );
    ( $migration, $pid ) = start_waiter("ALTER TABLE events ADD by_$kind text");
    is( sql( $node, $analysis ),
        "postgres|public.events_rest|public.events|t|$kind|Infinity|{$pid}",
        "behind the ANALYZE part: $kind" );
    is( sql( $node, 'SELECT count(*) FROM parvac.activity' ), 0, 'which is no vacuum' );
    release( $node, $gate );
    finish_sql($_) for @jobs, $migration;
    poll_is( $node, $analysis, q{}, 'its row goes when it ends' );
}

create_wide_table( $node, 'wide', 200 );
for my $signal (qw(cancel terminate)) {
    my $job = start_sql( $node, 'SET vacuum_cost_delay = 100', 'SET vacuum_cost_limit = 1',
        'ANALYZE wide' );
    poll_is( $node, 'SELECT cost_rate, cost_spent > 0 FROM parvac.analyze_activity',
        '10|t', 'a throttled ANALYZE has a rate and a cost' );
    sql( $node, "SELECT pg_${signal}_backend(pid) FROM parvac.analyze_activity" );
    finish_sql($job);
    poll_is( $node, $analysis, q{}, "its row goes at a $signal" );
}

# The failsafe age is 105,000. These vacuums wait in their only index.
my @old = map { create_paced_table( $node, $_, 1 ) } qw(old pinned);
hold_step( $node, 'bulkdelete', @old );
my $holder = hold( $node, 'SELECT pg_current_xact_id()' );
consume_xids( $node, 55_000 );
my @vacuums = start_sql( $node, 'VACUUM pinned' );
wait_until_held( $node, 1 );
release( $node, $holder );
push @vacuums, start_sql( $node, 'VACUUM old' );
wait_until_held( $node, 2 );
is( sql( $node, 'SELECT relation, at_risk FROM parvac.activity ORDER BY 1' ),
    "public.old|t\npublic.pinned|f",
    'past half of the failsafe age, a vacuum is at risk unless the horizon makes it futile' );
release_step( $node, 'bulkdelete', @old );
finish_sql($_) for @vacuums;

# Only its multixact age makes this table due, and that is far from the failsafe.
@indexes = create_paced_table( $node, 'shared_rows', 1 );
hold_step( $node, 'bulkdelete', @indexes );
sql( $node, <<'SQL' );
CREATE UNLOGGED TABLE locked AS SELECT 1;
DO $$ BEGIN FOR i IN 1..10100 LOOP
    PERFORM FROM locked FOR SHARE;
    BEGIN PERFORM FROM locked FOR UPDATE; EXCEPTION WHEN others THEN RAISE; END;
    COMMIT;
END LOOP; END $$;
ALTER TABLE shared_rows SET (autovacuum_multixact_freeze_max_age = 10000);
SQL
wait_until_held( $node, 1 );
my $risk = 'SELECT started_by, at_risk FROM parvac.activity';
is( sql( $node, $risk ), 'autovacuum|f', 'a vacuum against wraparound is not at risk' );
($migration) = start_waiter('ALTER TABLE shared_rows ADD note text');
is( sql( $node, $risk ), 'autovacuum|t', 'until a session waits for it' );
release_step( $node, 'bulkdelete', @indexes );
finish_sql($migration);

done_testing();
