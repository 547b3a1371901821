# From 1.0 to this version: what 1.0 stored, a database that is still at 1.0, and the update.
# Versions: 15 18
use strict;
use warnings;

use Config                  qw(%Config);
use File::Copy              qw(copy);
use FindBin                 qw($RealBin);
use PostgreSQL::Test::Utils qw(slurp_file run_command);
use Test::More;

use ParvacTest    qw(new_node sql create_bloated_table start_sql finish_sql);
use VacuumControl qw(define_paced_method create_paced_table hold_step release_step wait_until_held);

local $ENV{PGCLIENTENCODING} = 'UTF8';
local $ENV{PGTZ}             = 'UTC';
my $fixtures      = "$RealBin/fixtures/1.0";
my $little_endian = $Config{byteorder} =~ /\A1234/;

sub fixture {
    my ($name) = @_;
    return slurp_file("$fixtures/$name") =~ s/\n\z//r;
}

my $node = new_node('upgrade');
if ($little_endian) {
    copy( "$fixtures/parvac.stat", $node->data_dir . '/pg_stat' ) or die "could not copy: $!";
}
$node->start;
sql( $node, q{CREATE EXTENSION parvac VERSION '1.0'} );

SKIP: {
    skip 'the history file is of another byte order', 5 if !$little_endian;
    for my $format ( 'as 1.0 wrote it', 'once written again' ) {
        is( sql( $node, 'TABLE parvac.history ORDER BY run_id' ),
            fixture('history.txt'), "the history, $format" );
        is( sql( $node, 'TABLE parvac.index_history ORDER BY run_id, indexrelid' ),
            fixture('index_history.txt'), "its indexes, $format" );
        $node->restart;
    }
    is( sql( $node, 'VACUUM (PARALLEL 0) pg_am; SELECT max(run_id) FROM parvac.history' ),
        8, 'the numbering goes on' );
}

sql( $node, <<"SQL" );
CREATE SCHEMA "Odd Schema";
CREATE TABLE "Odd Schema"."größer" (id int);
CREATE TABLE events (id int) PARTITION BY RANGE (id);
CREATE TABLE events_rest PARTITION OF events DEFAULT;
@{[ fixture('labels.sql') ]}
SQL
my $options = 'SELECT relation, autovacuum_parallel_workers, cost_weight FROM parvac.table_options'
  . ' ORDER BY relation::text';
is( sql( $node, $options ), fixture('table_options.txt'), 'the table options of 1.0' );

# Every object of 1.0 answers, and with rows: one vacuum has ended, and one runs.
sql( $node, define_paced_method() );
create_bloated_table( $node, 'orders', rows => 100 );
sql( $node, 'VACUUM orders' );
my @indexes = create_paced_table( $node, 'running', 2 );
hold_step( $node, 'bulkdelete', @indexes );
my $vacuum = start_sql( $node, 'VACUUM (PARALLEL 1) running' );
wait_until_held( $node, 2 );

my @views = split /\n/, sql( $node, q{SELECT viewname FROM pg_views WHERE schemaname = 'parvac'} );
my @functions = split /\n/, sql( $node, <<'SQL' );
SELECT proname FROM pg_proc WHERE pronamespace = 'parvac'::regnamespace ORDER BY 1
SQL
is( @views + @functions, 18, '1.0 has seven views and eleven functions' );
my %arguments = ( explain => q{'orders'}, set_cost_rate => '(SELECT pid FROM parvac.activity), 1e6' );
for my $object ( @views, map { "$_(" . ( $arguments{$_} // q{} ) . ')' } @functions ) {
    my $count = "SELECT count(*) FROM parvac.$object";

    # What a rollback cannot undo is left for the end.
    next if $object eq 'reset_history()';
    cmp_ok( sql( $node, "BEGIN; $count; ROLLBACK" ), '>', 0, "at 1.0, $object answers" );
}

# What users have built on 1.0.
sql( $node, <<'SQL' );
CREATE ROLE granted;
CREATE ROLE monitor IN ROLE pg_read_all_stats;
CREATE ROLE stranger;
GRANT SELECT ON parvac.history, parvac.totals TO granted;
GRANT SELECT (pid) ON parvac.activity TO granted;
GRANT EXECUTE ON FUNCTION parvac.read_history, parvac.read_activity, parvac.read_totals,
    parvac.set_cost_rate TO granted;
GRANT SELECT ON parvac.history TO stranger;
REVOKE EXECUTE ON FUNCTION parvac.read_history FROM pg_read_all_stats;
REVOKE SELECT ON parvac.activity FROM pg_read_all_stats;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
SQL
sql( $node, <<"SQL" ) for @views;
CREATE VIEW on_view_$_ AS TABLE parvac.$_;
CREATE VIEW on_function_$_ AS SELECT * FROM parvac.read_$_();
SQL

sub who_may_read {
    my @answers;
    for my $role (qw(granted monitor stranger)) {
        my @readable = grep {
            eval { sql( $node, "SET ROLE $role; SELECT FROM parvac.$_" ); 1 }
        } qw(activity history totals index_history);
        push @answers, "$role: @readable";
    }
    return \@answers;
}

sub dumped_privileges {
    my ($dump) = run_command( [ 'pg_dump', '--schema-only', '-d', $node->connstr('postgres') ] );
    return [ sort $dump =~ /^((?:GRANT|REVOKE) .* parvac[.].*)/gm ];
}

sub user_views {
    return sql( $node,
        join q{;},
        map { "SELECT json_object_keys(to_json(v)) FROM (TABLE $_ LIMIT 1) v" }
        map { ( "on_view_$_", "on_function_$_" ) } @views );
}

my $readers = [ 'granted: activity history totals', 'monitor: totals index_history', 'stranger: ' ];
is_deeply( who_may_read(), $readers, 'at 1.0, the changed privileges hold' );
my ( $privileges, $columns ) = ( dumped_privileges(), user_views() );
cmp_ok( scalar @{$privileges}, '>=', 10, 'and are dumped' );

sql( $node, 'ALTER EXTENSION parvac UPDATE' );
is( sql( $node, q{SELECT extversion FROM pg_extension WHERE extname = 'parvac'} ),
    '1.1', q{the update works under users' views, and beside a vacuum} );
is( user_views(), $columns, 'those views are as they were' );
is_deeply( who_may_read(),      $readers,    'so are the privileges' );
is_deeply( dumped_privileges(), $privileges, 'and their dump' );
is( sql( $node, $options ), fixture('table_options.txt'), 'and the table options' );
is( sql( $node, 'SET ROLE granted; SELECT rows_removed FROM parvac.history WHERE relation ~ $$orders$$' ),
    33, 'a grant covers the new columns, which were filled before the update' );
SKIP: {
    skip 'the history file is of another byte order', 1 if !$little_endian;
    is( sql( $node, <<'SQL' ), "manual|0\nautovacuum|0", 'a run of 1.0 has no made-up values' );
SELECT started_by, num_nonnulls(reason, part_of, waited_ms, wal_bytes, rows_removed, rows_left)
FROM parvac.history WHERE run_id IN (1, 3) ORDER BY run_id
SQL
}
release_step( $node, 'bulkdelete', @indexes );
finish_sql($vacuum);

# Each member of the extension, with its definition and its privileges.
my $members = <<'SQL';
SELECT pg_describe_object(d.classid, d.objid, 0), pg_get_functiondef(p.oid), p.proacl,
       pg_get_viewdef(c.oid), c.relacl, c.reloptions, i.initprivs
FROM pg_depend d
LEFT JOIN pg_proc p ON (d.classid, d.objid) = (p.tableoid, p.oid)
LEFT JOIN pg_class c ON (d.classid, d.objid) = (c.tableoid, c.oid)
LEFT JOIN pg_init_privs i ON (d.classid, d.objid) = (i.classoid, i.objoid)
WHERE d.deptype = 'e' AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'parvac')
ORDER BY 1
SQL
sql( $node, 'CREATE DATABASE fresh; CREATE DATABASE updated' );
$node->safe_psql( 'updated', q{CREATE EXTENSION parvac VERSION '1.0'} );
is( $node->safe_psql( 'updated', 'SELECT parvac.reset_history(); SELECT count(*) FROM parvac.history' ),
    "\n0", 'at 1.0, reset_history() works' );
my $old = $node->safe_psql( 'updated', $members );
my $new = $node->safe_psql( 'fresh', "CREATE EXTENSION parvac; $members" );
isnt( $old, $new, '1.0 differs from a fresh installation' );
is( $node->safe_psql( 'updated', "ALTER EXTENSION parvac UPDATE; $members" ),
    $new, 'until it is updated' );

done_testing();
