# What the history and parvac.tables say of a vacuum's origin, its rows and its WAL.
# Versions: 15 17 18
use strict;
use warnings;

use Test::More;

use ParvacTest qw(sql create_bloated_table last_run start_sql finish_sql);
use VacuumControl qw(
  start_scenario_node autovacuum hold release
  create_paced_table hold_step release_step wait_until_held
);

my $node = start_scenario_node('run_counts');
my $rows = 'rows_removed, rows_left';

create_bloated_table( $node, 'orders' );
sql( $node, 'CHECKPOINT' );
my ( undef, $report ) = finish_sql( start_sql( $node, 'VACUUM (VERBOSE, PARALLEL 2) orders' ) );
my ($wal_bytes) = $report =~ /WAL usage: .*? (\d+) bytes/;
is( last_run( $node, 'orders', "workers_launched, wal_bytes, $rows" ),
    "2|$wal_bytes|3333|0", q{the rows are counted, and the WAL is that of the server's report} );
is( last_run( $node, 'orders', 'started_by, reason, waited_ms, part_of' ),
    'manual|||', 'a manual vacuum was not due' );

# Each table has 2,000 rows, of which a change leaves so many dead.
my %removed_by = (
    'a few rows, which the indexes are not visited for' => [ 3, 'DELETE FROM %s WHERE id <= 3' ],
    'a table without indexes' => [ 500, 'DROP INDEX %s_id; DELETE FROM %s WHERE id <= 500' ],
    'HOT updates'             => [ 200, 'UPDATE %s SET value = 1 WHERE id % 10 = 0' ],
    'an insert that was rolled back' =>
      [ 700, 'BEGIN; INSERT INTO %s SELECT generate_series(1, 700); ROLLBACK' ],
);
my $number = 0;
for my $case ( sort keys %removed_by ) {
    my ( $expected, $change ) = @{ $removed_by{$case} };
    my $table = 'case' . ++$number;
    sql( $node, <<"SQL" );
CREATE TABLE $table WITH (fillfactor = 10) AS SELECT id, 0 AS value FROM generate_series(1, 2000) id;
CREATE INDEX ${table}_id ON $table (id);
SQL
    sql( $node, $change =~ s/%s/$table/gr );
    sql( $node, "VACUUM $table" );
    is( last_run( $node, $table, $rows ), "$expected|0", $case );
}

# The session reports its deletes only after its vacuum, so the statistics still count them as dead.
sql( $node, 'SELECT pg_stat_force_next_flush(); DELETE FROM orders WHERE id % 3 = 1; VACUUM orders' );
is( last_run( $node, 'orders', $rows ), '3334|0', 'rows that the statistics do not know yet' );
sql( $node, 'VACUUM orders' );
is( last_run( $node, 'orders', $rows ), '0|0', 'are not counted again' );

sql( $node, 'SET track_counts = off; VACUUM orders' );
is( last_run( $node, 'orders', $rows ), q{|}, 'without track_counts they are unknown' );

create_bloated_table( $node, 'held', rows => 3000 );
sql( $node, 'VACUUM held' );
my $holder = hold( $node, 'SELECT pg_current_xact_id()' );
sql( $node, 'DELETE FROM held WHERE id % 3 = 1' );
( undef, $report ) = finish_sql(
    start_sql(
        $node, 'SET vacuum_cost_delay = 5', 'SET vacuum_cost_limit = 1', 'VACUUM (VERBOSE) held'
    )
);
is( last_run( $node, 'held', "$rows, delay_ms > 0, limited_by" ),
    '0|1000|t|horizon', 'a throttled vacuum that can remove nothing is limited by the horizon' );
like( $report, qr/limited by: horizon;/, 'the message says so' );
autovacuum( $node, 'held' );
is( last_run( $node, 'held', 'started_by, limited_by' ), 'autovacuum|horizon', 'an autovacuum too' );

sql( $node, 'DELETE FROM orders WHERE id = 2' );
sql( $node, 'VACUUM orders' );
is( last_run( $node, 'orders', q{rows_left, limited_by = 'horizon'} ),
    '1|f', 'one row that must stay is no limit' );

release( $node, $holder );
sql( $node, 'VACUUM held' );
is( last_run( $node, 'held', "$rows, limited_by = 'horizon'" ), '1000|0|f', 'once it is released' );

sql( $node, <<'SQL' );
CREATE TABLE "Events" (id int, note text) PARTITION BY RANGE (id);
CREATE TABLE recent PARTITION OF "Events" DEFAULT PARTITION BY RANGE (id);
CREATE TABLE today PARTITION OF recent DEFAULT;
VACUUM "Events";
SQL
is( sql( $node, <<'SQL' ), qq{public.today|public."Events"\npg_toast|public.today}, 'part_of' );
SELECT regexp_replace(relation, '[.]pg_toast_\d+', ''), part_of FROM parvac.history
WHERE part_of IS NOT NULL ORDER BY run_id
SQL

my @indexes = create_paced_table( $node, 'unlucky', 1 );
my $state   = q{SELECT vacuums, last_outcome, unfinished_in_a_row FROM parvac.tables}
  . q{ WHERE relid = 'unlucky'::regclass};
hold_step( $node, 'bulkdelete', @indexes );
for ( 1 .. 2 ) {
    my $vacuum = start_sql( $node, 'VACUUM unlucky' );
    wait_until_held( $node, 1 );
    sql( $node, 'SELECT pg_cancel_backend(pid) FROM parvac.activity' );
    finish_sql($vacuum);
}
is( last_run( $node, 'unlucky', $rows ), q{|}, 'a canceled vacuum has no count' );
is( sql( $node, $state ), '2|canceled|2', 'unfinished vacuums are counted' );
release_step( $node, 'bulkdelete', @indexes );
sql( $node, 'VACUUM unlucky' );
is( sql( $node, $state ), '3|completed|0', 'until one ends' );

# The same OID in two databases, and one shared catalog in both.
sql( $node, 'VACUUM (PARALLEL 0) pg_am, pg_auth_members' );
$node->safe_psql( 'template1', 'VACUUM (PARALLEL 0) pg_am, pg_auth_members' );
is( sql( $node, <<'SQL' ), "pg_am|1\npg_am|1\npg_auth_members|2", 'a table has one row' );
SELECT relid::regclass, vacuums FROM parvac.tables WHERE relation ~ '[.]pg_a(m|uth)' ORDER BY relation
SQL

is( sql( $node, <<'SQL' ), 't|t', 'parvac.tables has the sums over the history' );
SELECT count(*) > 8,
       bool_and((t.part_of, t.vacuums, t.cost_spent, t.wal_bytes, t.rows_removed)
                    IS NOT DISTINCT FROM (h.part_of, runs, cost, wal, removed)
                AND abs(t.elapsed_ms - elapsed) < 0.1)
FROM (SELECT * FROM parvac.tables WHERE relation !~ 'pg_catalog') t
FULL JOIN (SELECT relation, part_of, count(*) AS runs, sum(cost_spent) AS cost, sum(wal_bytes) AS wal,
                  sum(rows_removed) AS removed, sum(elapsed_ms) AS elapsed
           FROM parvac.history WHERE relation !~ 'pg_catalog' GROUP BY 1, 2) h USING (relation)
SQL

my $before = sql( $node, 'TABLE parvac.tables' );
sql( $node, 'SELECT parvac.reset_history()' );
is( sql( $node, 'TABLE parvac.tables' ), $before, 'and outlasts it' );

done_testing();
