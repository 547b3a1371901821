# Table options survive a dump, and a dump restores on a server that has not loaded parvac.
# Versions: any
use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils;
use Test::More;
use ParvacOptions qw(create_tables_with_options labels_in rows_in @LABELS $ROWS);
use ParvacTest    qw(new_node sql);

my $node = new_node('main');
$node->start;
create_tables_with_options( $node, 'postgres' );
is_deeply( labels_in( $node, 'postgres' ), \@LABELS, 'options need no CREATE EXTENSION' );

my $directory = PostgreSQL::Test::Utils::tempdir;
my ( $script, $one_table, $archive ) = map { "$directory/$_" } qw(all.sql orders.sql all.dump);
$node->command_ok( [ 'pg_dump', '-f',  $script,  'postgres' ], 'pg_dump' );
$node->command_ok( [ 'pg_dump', '-t',  'orders', '-f', $one_table, 'postgres' ], 'pg_dump -t' );
$node->command_ok( [ 'pg_dump', '-Fc', '-f',     $archive, 'postgres' ], 'pg_dump -Fc' );

# Runs a command on a new database. Returns whether it succeeded, and its stderr.
sub restore {
    my ( $database, @command ) = @_;
    sql( $node, "CREATE DATABASE $database" );
    my $succeeded = IPC::Run::run( [ @command, '-d', $node->connstr($database) ],
        '>', \my $stdout, '2>', \my $stderr );
    return ( $succeeded, $stderr );
}

my @orders_label = grep { /^orders/ } @LABELS;
for my $case (
    [ 'script',      \@LABELS,       'psql',       '-X',  '-f', $script ],
    [ 'one_table',   \@orders_label, 'psql',       '-X',  '-f', $one_table ],
    [ 'parallel',    \@LABELS,       'pg_restore', '-j2', $archive ],
    [ 'transaction', \@LABELS,       'pg_restore', '-1',  $archive ],
  )
{
    my ( $name, $expected, @command ) = @{$case};
    is_deeply( [ restore( $name, @command ) ], [ 1, q{} ], "$name: restores without a message" );
    is_deeply( labels_in( $node, $name ),      $expected,  "$name: the options are back" );
}

$node->append_conf( 'postgresql.conf', q{shared_preload_libraries = ''} );
$node->restart;

my $rejection = qr/ERROR:  security label provider "parvac" is not loaded/;
for my $case ( [ 'stock_script', 'psql', '-X', '-f', $script ],
    [ 'stock_archive', 'pg_restore', $archive ] )
{
    my $name = $case->[0];
    my ( undef, $stderr ) = restore( @{$case} );
    my @errors = $stderr =~ /(ERROR: .*)/g;
    is_deeply(
        [ map { /$rejection/ ? 'label' : $_ } @errors ],
        [ ('label') x @LABELS ],
        "$name: only the labels are rejected"
    );
    is( rows_in( $node, $name ), $ROWS, "$name: every table and row is restored" );
}
is( $node->safe_psql( 'stock_script', q{SELECT reloptions FROM pg_class WHERE relname = 'orders'} ),
    '{fillfactor=80}', q{so are the server's own options} );

my ( $succeeded, $stderr ) = restore( 'stock_failed', 'pg_restore', '-1', $archive );
ok( !$succeeded && $stderr =~ $rejection, 'a single transaction fails on the labels' );
restore( 'stock_transaction', 'pg_restore', '-1', '--no-security-labels', $archive );
is( rows_in( $node, 'stock_transaction' ), $ROWS, 'and succeeds with --no-security-labels' );

# Still not preloaded, with the labels from before.
sql( $node, 'ALTER TABLE orders SET (fillfactor = 70); VACUUM orders' );
is_deeply( labels_in( $node, 'postgres' ), \@LABELS, 'leftover options are in nobody\'s way' );

my $set_weight = 'ALTER TABLE without_options SET (parvac.cost_weight = 7)';
( undef, undef, $stderr ) = $node->psql( 'postgres', $set_weight );
like( $stderr, qr/unrecognized parameter namespace "parvac"/, 'unloaded, an option is rejected' );
sql( $node, "LOAD 'parvac'; $set_weight" );
sql( $node, 'CREATE EXTENSION parvac' );
is( sql( $node, 'SELECT relation FROM parvac.table_options WHERE cost_weight = 7' ),
    'without_options', 'after LOAD it is stored, and the view shows it' );
is( sql( $node, 'SELECT count(*) FROM parvac.reset_table_options()' ),
    @LABELS + 1, 'reset_table_options needs no preloading' );
is_deeply( labels_in( $node, 'postgres' ), [], 'and leaves no label' );

done_testing();
