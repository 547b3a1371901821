# parvac.horizon lists what holds the server's horizon back, and each remedy releases its holder.
# Versions: 15 17 18
use strict;
use warnings;

use IPC::Run   ();
use ParvacTest qw(finish_sql poll sql start_sql);
use Test::More;
use VacuumControl qw(
  create_slow_table finish_held hold poll_is release start_controlled_node
  start_held wait_for
);

my $node = start_controlled_node(
    'horizon',
    'wal_level = logical',
    'max_wal_senders = 2',
    'max_prepared_transactions = 5'
);
sql( $node, <<'SQL' );
CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0;
CREATE TABLE t (id int);
CREATE ROLE nobody_special;
CREATE ROLE watcher IN ROLE pg_read_all_stats;
SQL

# The script is in UTF-8. The session stays, idle, until the test ends it.
sub open_session {
    my ( $database, $script ) = @_;
    my $session = { input => "\\encoding UTF8\n$script;\nSELECT 'pid', pg_backend_pid();\n" };
    $session->{harness} = IPC::Run::start(
        [ 'psql', '-XAtq', '-v', 'ON_ERROR_STOP=1', '-d', $node->connstr($database) ],
        '<', \$session->{input}, '>', \$session->{output}, '2>', \$session->{errors},
        IPC::Run::timeout(180) );
    $session->{harness}->pump until ( $session->{pid} ) = $session->{output} =~ /^pid\|(\d+)\n/m;
    return $session;
}

sub holder {
    my ( $which, $columns ) = @_;
    return sql( $node, "SELECT $columns FROM parvac.horizon WHERE $which" );
}

sub remedy_releases {
    my ( $which, $label, $database ) = @_;
    my $remedy = holder( "$which AND caution <> ''", 'remedy' );
    isnt( $remedy, q{}, "$label has a remedy and a caution" );
    $node->safe_psql( $database // 'postgres', $remedy );
    return poll_is( $node, "SELECT count(*) FROM parvac.horizon WHERE $which",
        0, 'which releases it' );
}

# Whether the server's own vacuum can remove a row that is deleted now.
sub dead_row_stays {
    my ( undef, $report ) = finish_sql(
        start_sql( $node, 'INSERT INTO t VALUES (1)', 'DELETE FROM t', 'VACUUM (VERBOSE) t' ) );
    my ($stay) = $report =~ /(\d+) are dead but not yet removable/ or BAIL_OUT($report);
    return $stay > 0;
}

is(
    sql( $node, <<'SQL' ),
BEGIN ISOLATION LEVEL REPEATABLE READ;
CREATE TEMP TABLE mine ();
SELECT count(*) FROM parvac.horizon WHERE pid = pg_backend_pid() OR name LIKE '%mine';
ROLLBACK;
SQL
    0, 'the reading session and its tables are left out'
);

# A cancel would not release this one, whose XID was taken before the savepoint.
my $statement = hold( $node, 'INSERT INTO t VALUES (1); SAVEPOINT s' );
my $pid       = sql( $node, "SELECT pid $statement->{session}" );
is(
    sql( $node, <<"SQL" ),
SELECT kind, h.datname, name = application_name, xid_age = age(backend_xid), since = xact_start,
    catalogs_only
FROM parvac.horizon h JOIN pg_stat_activity USING (pid) WHERE pid = $pid
SQL
    'statement|postgres|t|t|t|f', 'a running statement is a holder'
);
remedy_releases( "pid = $pid", 'it' );
finish_sql( $statement->{job} );

for my $tracking (qw(on off)) {
    my $idle = open_session( 'postgres',
        "SET track_activities = $tracking; BEGIN ISOLATION LEVEL REPEATABLE READ" );
    poll_is(
        $node,
        "SELECT kind FROM parvac.horizon WHERE pid = $idle->{pid}",
        'idle in transaction',
        "an idle snapshot is a holder, with track_activities $tracking"
    );
    ok( dead_row_stays(), 'and the server agrees' );
    remedy_releases( "pid = $idle->{pid}", 'it' );
    $idle->{harness}->finish;
}

my $harmless = open_session( 'postgres', 'BEGIN' );
is( holder( "pid = $harmless->{pid}", 'count(*)' ), 0, 'a transaction without XID or snapshot is not' );
ok( !dead_row_stays(), 'and the server agrees' );
$harmless->{harness}->finish;

my $parallel = start_sql( $node, <<'SQL' );
CREATE FUNCTION nap() RETURNS void PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3600); END';
SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT nap() FROM pg_class WHERE relpages >= 0
SQL
my $leader = wait_for( 'a parallel query',
    sub { sql( $node, q{SELECT max(leader_pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'} ) }
);
is( holder( "pid IN (SELECT pid FROM pg_stat_activity WHERE $leader IN (pid, leader_pid))", 'pid' ),
    $leader, 'a parallel query is listed once, as its leader' );
remedy_releases( "pid = $leader", 'it' );
finish_sql($parallel);

# Every later snapshot has the oldest XID as its xmin, and so the same age.
my $prepared = q{kind = 'prepared transaction'};
sql( $node, q{BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION $$it's a \ "gid"$$} );
my $follower = hold( $node, 'SELECT 1' );
is(
    sql( $node, <<'SQL' ),
SELECT datname, pid, name, xid_age = age(transaction), since = prepared
FROM (SELECT * FROM parvac.horizon LIMIT 1) h JOIN pg_prepared_xacts ON gid = name
SQL
    q{postgres||it's a \ "gid"|t|t},
    'a prepared transaction is a holder, ahead of the snapshots that it holds back'
);
release( $node, $follower );
ok( dead_row_stays(), 'and the server agrees' );

$node->safe_psql( 'latin', q{BEGIN; CREATE TABLE u (); PREPARE TRANSACTION E'gr\xf6\xdfer''s \\\\'} );
sql( $node, q{BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION ''} );
is( holder( $prepared, q{string_agg(datname, ' ')} ),
    'postgres latin postgres', 'the oldest comes first' );

my ( $count, $denied ) = finish_sql(
    start_sql(
        $node,
        'SET ROLE watcher',
        "SELECT count(*) FROM parvac.horizon WHERE $prepared",
        'SET ROLE nobody_special',
        'TABLE parvac.horizon',
        'SELECT parvac.read_horizon()'
    )
);
is( $count, 3, 'pg_read_all_stats sees them all' );
like(
    $denied,
    qr/permission denied for view horizon.*permission denied for function read_horizon/s,
    'and any other role nothing'
);

remedy_releases( "$prepared AND name LIKE 'it%'", 'a gid with quotes and a backslash' );
remedy_releases( "$prepared AND name = ''",       'an empty gid' );

# An autovacuum worker's passing snapshot goes back to that transaction.
ok( poll( sub { !dead_row_stays() } ), 'one in another database holds nothing in this one' );
remedy_releases( "$prepared AND datname = 'latin'", 'a gid in another encoding', 'latin' );

my $slot = q{kind = 'replication slot'};
sql( $node, q{SELECT pg_create_logical_replication_slot('forgotten', 'pgoutput')} );
ok( !dead_row_stays(), 'a logical slot keeps no row of a table' );
is(
    holder(
        $slot,
        'datname, pid, name, catalogs_only,'
          . ' xid_age = (SELECT age(catalog_xmin) FROM pg_replication_slots)'
    ),
    '||forgotten|t|t',
    'but holds the catalogs of every database'
);
remedy_releases( $slot, 'it' );

my $copy = open_session( 'postgres',
    q{SELECT pg_create_logical_replication_slot('short_lived', 'pgoutput', true)} );
is( holder( $slot, 'pid' ), $copy->{pid}, q{a temporary slot is its session's} );
remedy_releases( $slot, 'it' );
$copy->{harness}->finish;

my $temporary = q{kind = 'temporary table'};
my $create    = q{CREATE TEMP TABLE "it's a \ ""table""" (note text)};
my $owner     = open_session( 'postgres', $create );
ok( !dead_row_stays(), 'a temporary table keeps no row of another' );
like(
    holder(
        $temporary,
        'datname, pid, name,'
          . ' xid_age = (SELECT age(relfrozenxid) FROM pg_class WHERE oid = name::regclass)'
    ),
    qr/^postgres\|$owner->{pid}\|pg_temp_\d+\."it's a \\ ""table"""\|t$/,
    q{but holds its database's age}
);
remedy_releases( $temporary, 'it' );
$owner->{harness}->finish;

$owner = open_session( 'latin', qq{CREATE TEMP TABLE "gr\xc3\xb6\xc3\x9fer" ()} );
poll_is(
    $node,
    "SELECT datname, pid, name ~ '^pg_temp_\\d+[.]\"gr\\u00f6\\u00dfer\"\$' FROM parvac.horizon WHERE $temporary",
    "latin|$owner->{pid}|t", 'the census finds one in another database'
);
remedy_releases( $temporary, 'it' );
$owner->{harness}->finish;

create_slow_table( $node, $_ ) for qw(by_hand automatic);
for my $vacuum (
    start_held( $node, 'by_hand',   commands => ['VACUUM (PARALLEL 2) by_hand'] ),
    start_held( $node, 'automatic', options  => ['autovacuum_parallel_workers = 2'] ) )
{
    is(
        sql( $node, <<"SQL" ),
SELECT count(backend_xmin), count(kind)
FROM pg_stat_activity LEFT JOIN parvac.horizon USING (pid) WHERE $vacuum->{pid} IN (pid, leader_pid)
SQL
        '3|0', "the vacuum of $vacuum->{table} and its workers have snapshots, but are no holders"
    );
    finish_held( $node, $vacuum );
}

sql( $node, <<'SQL' );
CREATE FUNCTION slowly(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_catalog.pg_sleep(3600); RETURN id; END';
CREATE TABLE analyzed WITH (autovacuum_analyze_threshold = 0) AS SELECT 1 AS id LIMIT 0;
CREATE STATISTICS slow ON slowly(id) FROM analyzed;
INSERT INTO analyzed VALUES (1);
SQL
$pid = wait_for( 'an auto-analyze',
    sub { sql( $node, q{SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'} ) } );
is( holder( "pid = $pid", 'kind, remedy' ),
    "statement|SELECT pg_cancel_backend($pid)", 'an auto-analyze is a holder' );
remedy_releases( "pid = $pid", 'it' );

# Autovacuum would drop the table that the crash leaves behind.
$owner = open_session( 'postgres', $create );
my $other_owner = open_session( 'latin', $create );
$node->append_conf( 'postgresql.conf', 'autovacuum = off' );
$node->stop('immediate');
$_->{harness}->finish for $owner, $other_owner;
$node->start;
for my $database (qw(postgres latin)) {
    my $orphan = "$temporary AND datname = '$database'";
    $node->safe_psql( $database, 'SELECT' );    # no census visits a database without statistics
    poll_is( $node, "SELECT count(*), count(pid) FROM parvac.horizon WHERE $orphan",
        '1|0', "a temporary table in $database outlives a crash" );
    remedy_releases( $orphan, 'it', $database );
}

done_testing();
