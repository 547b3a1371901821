# Table options survive pg_upgrade, and the commands in docs/removing.md do what it says.
#
# The server is upgraded to its own version. To upgrade to a later one, set PARVAC_TEST_UPGRADE_TO
# to the prefix of an installation that has parvac.
# Versions: any
use strict;
use warnings;

use File::Basename qw(dirname);
use IPC::Run ();
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use ParvacOptions qw(create_tables_with_options labels_in rows_in @LABELS $ROWS);
use ParvacTest    qw(sql);

my ( $clear_databases, $save_options, $apply_options ) =
  slurp_file( dirname(__FILE__) . '/../docs/removing.md' ) =~ /^```sh\n(.*?)^```/msg;

# pg_upgrade and the documented commands write to the current directory.
my $directory = PostgreSQL::Test::Utils::tempdir;

sub run_in_directory {
    my (@command) = @_;
    my $succeeded =
      IPC::Run::run( \@command, '>&', \my $output, init => sub { chdir $directory or die $! } );
    note $output;
    return $succeeded;
}

sub documented_command_ok {
    my ( $node, $command, $label ) = @_;
    local @ENV{qw(PGHOST PGPORT)} = ( $node->host, $node->port );
    return ok( run_in_directory( 'bash', '-e', '-o', 'pipefail', '-c', $command ), $label );
}

# 18 turns checksums on by default, and pg_upgrade wants both sides alike.
sub new_cluster {
    my ( $name, $libraries, $prefix ) = @_;
    my $node = PostgreSQL::Test::Cluster->new( $name, install_path => $prefix );
    $node->init( extra => [ '--encoding=UTF8', '--no-locale', '--data-checksums' ] );
    $node->append_conf( 'postgresql.conf', "shared_preload_libraries = '$libraries'" );
    return $node;
}

sub bindir_of {
    my ($node) = @_;
    my ($bindir) = run_command( [ $node->installed_command('pg_config'), '--bindir' ] );
    return $bindir;
}

my $old = new_cluster( 'old', 'parvac' );

sub upgrade_to {
    my ($new) = @_;
    return run_in_directory(
        $new->installed_command('pg_upgrade'), '--no-sync',
        '-b' => bindir_of($old),
        '-B' => bindir_of($new),
        '-d' => $old->data_dir,
        '-D' => $new->data_dir,
        '-p' => $old->port,
        '-P' => $new->port,
        '-s' => $new->host
    );
}

# The extension is in another database than the options, so that it cannot load parvac for them.
$old->start;
sql( $old, 'CREATE EXTENSION parvac; CREATE DATABASE mydb' );
create_tables_with_options( $old, 'mydb' );
$old->stop;

my $with_parvac = new_cluster( 'with_parvac', 'parvac', $ENV{PARVAC_TEST_UPGRADE_TO} );
ok( upgrade_to($with_parvac), 'pg_upgrade to a server with parvac' );
$with_parvac->start;
is_deeply( labels_in( $with_parvac, 'mydb' ), \@LABELS, 'keeps the options' );
$with_parvac->stop;

my $too_early = new_cluster( 'too_early', q{}, $ENV{PARVAC_TEST_UPGRADE_TO} );
ok( !upgrade_to($too_early), 'pg_upgrade to a server without parvac fails while options remain' );
like(
    join( q{}, map { slurp_file($_) } glob $too_early->data_dir . '/pg_upgrade_output.d/*/log/*' ),
    qr/security label provider "parvac" is not loaded/,
    'because of them'
);

$old->start;
sql( $old, q{CREATE DATABASE "it's a=""b"" {}" TEMPLATE mydb} );
$old->safe_psql( 'template1', 'CREATE TABLE seed (id int) WITH (parvac.cost_weight = 2)' );
documented_command_ok( $old, $save_options,    'saving the options for 19' );
documented_command_ok( $old, $clear_databases, 'clearing every database' );
my ($dump) = run_command( [ 'pg_dumpall', '--schema-only', '-d', $old->connstr ] );
is_deeply( [ $dump =~ /(parvac|CREATE TABLE public[.]orders)/g ],
    [ ('CREATE TABLE public.orders') x 2 ], 'leaves the tables, and no trace of parvac' );
$old->stop;
$old->append_conf( 'postgresql.conf', q{shared_preload_libraries = ''} );

my $stock = new_cluster( 'stock', q{}, $ENV{PARVAC_TEST_UPGRADE_TO} );
ok( upgrade_to($stock), 'then pg_upgrade to a server without parvac works' );

# parvac's option stands in for 19's, which is written the same way.
$stock->append_conf( 'postgresql.conf', q{shared_preload_libraries = 'parvac'} );
$stock->start;
is( rows_in( $stock, 'mydb' ), $ROWS, 'and keeps every row' );
documented_command_ok( $stock, $apply_options, 'applying the saved options' );
is_deeply(
    labels_in( $stock, 'mydb' ),
    [
        q{"Odd Schema"."it's ""größer"""|autovacuum_parallel_workers=0},
        'events_newest|autovacuum_parallel_workers=1',
        'events_old|autovacuum_parallel_workers=2',
        'orders|autovacuum_parallel_workers=2',
        'totals|autovacuum_parallel_workers=1',
    ],
    'gives each table and leaf partition the workers that it had'
);

done_testing();
