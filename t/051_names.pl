# Names with quotes, spaces and non-ASCII letters come out right in every view and message, in
# whichever database and encoding they are read. The strings here are bytes of UTF-8.
# Versions: any
use strict;
use warnings;

use Test::More;

use ParvacTest qw(sql wait_until start_sql finish_sql);
use VacuumControl qw(
  start_scenario_node define_paced_method hold_step release_step wait_until_held
);

local $ENV{PGCLIENTENCODING} = 'UTF8';
my $node = start_scenario_node('names');

for my $encoding (qw(LATIN1 WIN1251 SQL_ASCII)) {
    sql( $node, qq{CREATE DATABASE "$encoding" TEMPLATE template0 ENCODING '$encoding'} );
    $node->safe_psql( $encoding, 'CREATE EXTENSION parvac' );
}

# LATIN1 has the ä and the é, but not the я; WIN1251 has only the я.
my $database = q{it's a "bäse"};
my $schema   = q{my "schéma"};
my $table    = q{tä'ble %s \ я};
my $index    = q{ïndex "1".я};

sub quoted {
    my (@parts) = @_;
    return join q{.}, map { q{"} . s/"/""/gr . q{"} } @parts;
}

my $relation   = quoted( $schema, $table );
my $index_name = quoted( $schema, $index );
my $connect    = '\connect ' . quoted($database);

sql( $node, <<"SQL" );
CREATE DATABASE @{[ quoted($database) ]};
$connect
CREATE EXTENSION parvac;
@{[ define_paced_method() ]}
CREATE SCHEMA @{[ quoted($schema) ]};
CREATE TABLE $relation WITH (parvac.cost_weight = 2) AS SELECT generate_series(1, 100) AS id;
CREATE INDEX @{[ quoted($index) ]} ON $relation USING paced (point(id, id));
CREATE INDEX plain ON $relation USING paced (point(id, id));
DELETE FROM $relation WHERE id > 50;
SQL

my %shown_in = (
    postgres  => sub { return shift },
    SQL_ASCII => sub { return shift },
    LATIN1    => sub { return shift =~ s/я/?/gr },
    WIN1251   => sub { return shift =~ s/ä|é|ï/?/gr },
);

sub names_are_right {
    my ( $view, $column, $name ) = @_;
    for my $reader ( sort keys %shown_in ) {
        is(
            $node->safe_psql(
                $reader, "SELECT $column FROM parvac.$view WHERE $column !~ 'plain'"
            ),
            $shown_in{$reader}->($name),
            "$view.$column read in $reader"
        );
    }
    is( sql( $node, "SELECT DISTINCT datname FROM parvac.$view" ), $database, "$view.datname" );
    return;
}

hold_step( $node, 'bulkdelete', $index, 'plain' );
my $vacuum = start_sql( $node, $connect, "VACUUM (VERBOSE, PARALLEL 1) $relation" );
wait_until_held( $node, 2 );
names_are_right( 'activity',       'relation', $relation );
names_are_right( 'index_progress', 'index',    $index_name );

release_step( $node, 'bulkdelete', $index, 'plain' );
my ( undef, $messages ) = finish_sql($vacuum);
like(
    $messages,
    qr/1 launched in total.*table: "\Q$database.$schema.$table\E"$/m,
    'the message names the table as the server does'
);

$node->restart;
names_are_right( 'history',       'relation', $relation );
names_are_right( 'index_history', 'index',    $index_name );

is( sql( $node, <<"SQL" ), "t\nt\n$index_name\n$relation", 'in their own database, they are SQL' );
$connect
SELECT relation::regclass = relid FROM parvac.history;
SELECT bool_and(index::regclass = indexrelid) FROM parvac.index_history;
SELECT index FROM parvac.explain((SELECT relid FROM parvac.history)) WHERE start_order = 1;
SELECT relation FROM parvac.table_options;
SQL

( undef, undef, $messages ) =
  $node->psql( 'postgres', "$connect\nSELECT parvac.explain('$index_name')" );
like( $messages, qr/ERROR: +"\Q$index\E" is not a relation/, q{explain()'s error names the index} );

# Whichever process has the index when the cancel comes gives the context.
hold_step( $node, 'bulkdelete', $index, 'plain' );
$vacuum = start_sql( $node, $connect, "DELETE FROM $relation", "VACUUM (PARALLEL 1) $relation" );
wait_until_held( $node, 2 );
sql( $node,
    q{SELECT pg_cancel_backend(worker_pid) FROM parvac.index_progress WHERE index !~ 'plain'} );
( undef, $messages ) = finish_sql($vacuum);
like(
    $messages,
    qr/while vacuuming index "\Q$index\E" of relation "\Q$schema.$table\E"/,
    q{an error's context names the index and the table}
);

# A client's encoding may lack a letter that its database's has.
{
    local $ENV{PGCLIENTENCODING} = 'WIN1251';
    is(
        sql( $node, 'SELECT DISTINCT relation FROM parvac.history' ),
        $relation =~ s/ä|é/?/gr =~ s/я/\xff/r,
        'a name for a client in WIN1251'
    );
}

# The other way round: the longest name of LATIN1 is twice as long in UTF-8.
my $long = 'ä' x 63;
sql( $node, 'SELECT parvac.reset_history()' );
$node->safe_psql( 'LATIN1', qq{CREATE TABLE "$long" (); VACUUM "$long"} );
is( sql( $node, 'SELECT relation FROM parvac.history' ), qq{public."$long"}, 'a name from LATIN1' );

# SQL_ASCII takes any bytes, which must not get into another database's text.
sql( $node, 'SELECT parvac.reset_history()' );
$node->safe_psql( 'SQL_ASCII',
    qq{SET client_encoding = SQL_ASCII;\nCREATE TABLE "é\xe4" ();\nVACUUM "é\xe4";} );
is( sql( $node, 'SELECT relation FROM parvac.history' ), 'public."é?"', 'a name from SQL_ASCII' );

# These bytes are valid in EUC_JP, but are no character that UTF-8 has.
my $unmapped = "t\xf5\xa1";
sql( $node, q{CREATE DATABASE "EUC_JP" TEMPLATE template0 ENCODING 'EUC_JP'} );
$node->safe_psql( 'EUC_JP', 'CREATE EXTENSION parvac' );
my @in_sql_ascii = ( '\connect SQL_ASCII', 'SET client_encoding = SQL_ASCII' );
finish_sql( start_sql( $node, @in_sql_ascii, define_paced_method(), <<"SQL" ) );
CREATE TABLE "$unmapped" (id int) PARTITION BY RANGE (id);
CREATE TABLE "p$unmapped" PARTITION OF "$unmapped" DEFAULT;
CREATE INDEX "i$unmapped" ON "p$unmapped" USING paced (point(id, id));
INSERT INTO "$unmapped" SELECT generate_series(1, 1000);
CREATE TABLE "a$unmapped" AS SELECT generate_series(1, 10000);
SQL
finish_sql(
    start_sql( $node, @in_sql_ascii, qq{VACUUM "$unmapped"}, qq{DELETE FROM "$unmapped"} ) );
hold_step( $node, 'bulkdelete', "i$unmapped" );
my @jobs = map { start_sql( $node, @in_sql_ascii, @{$_} ) } [qq{VACUUM "$unmapped"}],
  [ 'SET vacuum_cost_delay = 100', 'SET vacuum_cost_limit = 1', 'SET vacuum_cost_page_hit = 10000',
    qq{ANALYZE "a$unmapped"} ];
wait_until_held( $node, 1 );
wait_until( $node, 'SELECT count(*) = 1 FROM parvac.analyze_activity' );

my %name_in = (
    ( map { $_ => 'public."pt?"|public."t?"' } qw(activity history tables) ),
    ( map { $_ => 'public."it?"' } qw(index_progress index_history) ),
    analyze_activity => 'public."at?"',
);
for my $view ( sort keys %name_in ) {
    my @values = split /[|]/, $name_in{$view};
    like(
        $node->safe_psql( 'EUC_JP', "TABLE parvac.$view" ),
        qr/@{[ join '.*', map { quotemeta } @values ]}/,
        "$view, for a UTF8 client of an EUC_JP database"
    );
}
sql( $node, q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE datname = 'SQL_ASCII'} );
finish_sql($_) for @jobs;

done_testing();
