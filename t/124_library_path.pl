# parvac's processes and functions find the preloaded library wherever it is, and whatever becomes of its file.
# Versions: 15 18
use strict;
use warnings;

use Carp                    qw(croak);
use File::Copy              qw(copy);
use File::Path              qw(make_path);
use ParvacTest              qw(create_bloated_table finish_sql new_node sql start_sql);
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;
use VacuumControl qw(log_position log_since supervisor_pid);

my ($libdir)  = run_command( [qw(pg_config --pkglibdir)] );
my $installed = "$libdir/parvac.so";
my $directory = PostgreSQL::Test::Utils::tempdir_short();
my $node      = new_node('library');

# As a package manager does it: the path stays, and the file is another.
sub install_at {
    my ($path) = @_;
    copy( $installed, "$path.new" ) or croak "could not copy $installed: $!";
    rename "$path.new", $path or croak "could not create $path: $!";
    return;
}

sub index_workers_run {
    my ($label) = @_;
    sql( $node, 'DROP TABLE IF EXISTS t' );
    create_bloated_table( $node, 't', rows => 1000, indexes => 3 );
    my ( undef, $report ) = finish_sql( start_sql( $node, 'VACUUM (VERBOSE, PARALLEL 2) t' ) );
    return like( $report, qr/\A(?!.*WARNING).*index vacuum: 2 planned, 2 launched.*limited by/s, $label );
}

# Before 17 a background worker has room for a path of only 95 bytes.
my %paths = ( short => "$directory/parvac.so", long => "$directory/" . 'x' x 100 . '/parvac.so' );
make_path( "$directory/" . 'x' x 100 );

for my $kind ( sort keys %paths ) {
    my $path = $paths{$kind};
    install_at($path);
    $node->append_conf( 'postgresql.conf', "shared_preload_libraries = '$path'" );
    my $position = log_position($node) // 0;
    $node->start;
    index_workers_run("index workers find a copy with a $kind path");

    # The extension's functions name the installed copy, which is loaded beside the preloaded one.
    sql( $node, 'CREATE EXTENSION parvac' );
    ok( supervisor_pid($node), 'and so does the supervisor' );

    install_at($path);
    index_workers_run('workers find it after it was replaced');
    unlink $path or croak "could not remove $path: $!";
    index_workers_run('or removed');

    is( sql( $node, <<'SQL' ), "t\n2", 'SQL functions are served by the preloaded copy' );
ALTER TABLE t SET (parvac.cost_weight = 2);
SELECT count(*) = 1 FROM parvac.history WHERE relid = 't'::regclass;
SELECT cost_weight FROM parvac.reset_table_options();
DROP EXTENSION parvac;
SQL
    unlike( log_since( $node, $position ), qr/ERROR|FATAL|could not/, 'and no process complains' );
    $node->stop;
}

$node->append_conf( 'postgresql.conf', "shared_preload_libraries = '$installed'" );
$node->start;
sql( $node, 'CREATE EXTENSION parvac' );
ok( supervisor_pid($node), 'the installed copy works by its full path: views, supervisor' );
index_workers_run('and index workers');

done_testing();
