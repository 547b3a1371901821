# Reading a history of 100,000 runs takes little memory, and can be canceled.
# Versions: any
use strict;
use warnings;

use File::Copy              qw(move);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

use ParvacTest    qw(start_node sql create_bloated_table start_sql finish_sql);
use VacuumControl qw(load_function);

my $RUNS    = 100_000;
my $INDEXES = 2;

my $node = start_node('large_history');
my $file = $node->data_dir . '/pg_stat/parvac.stat';
load_function( $node, 'checksum', 'checksum(bytea) RETURNS bigint' );

# So many vacuums would take minutes, so the file of one is multiplied.
create_bloated_table( $node, 'orders', rows => 10, indexes => $INDEXES );
sql( $node, 'VACUUM orders' );
$node->stop;
my ( $header, undef, $run ) = unpack 'a24 Q a*', substr slurp_file($file), 0, -4;
append_to_file( "$file.large", $header . pack( 'Q', $RUNS ) . $run x $RUNS );
$node->start;
append_to_file( "$file.large",
    pack 'L', sql( $node, q{SELECT checksum(pg_read_binary_file('pg_stat/parvac.stat.large'))} ) );
$node->stop;
move( "$file.large", $file ) or die "could not replace $file: $!";
$node->append_conf( 'postgresql.conf', "parvac.history_size = $RUNS" );
$node->start;

my $peak_kb = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmPeak:\s*(\d+)')};
my %rows_of = ( history => $RUNS, index_history => $RUNS * $INDEXES );
for my $view ( sort keys %rows_of ) {
    my $query = "SELECT count(*) FROM parvac.$view WHERE run_id = 1";
    my ( $output, $messages ) = finish_sql(
        start_sql(
            $node,
            q{SET work_mem = '64kB'},
            'SET log_temp_files = 0',
            'SET client_min_messages = log',
            $peak_kb, $query, $peak_kb, 'SET statement_timeout = 5', $query
        )
    );
    my ( $before, $count, $after ) = split /\n/, $output;
    is( $count, $rows_of{$view}, "$view has all its rows" );
    cmp_ok( $after - $before, '<', 4096, 'and reading them takes under 4 MB' );

    # The temporary file shows how far each query got.
    my ( $whole, $canceled ) = $messages =~ /temporary file: .* size (\d+)/g;
    like( $messages, qr/canceling statement/, 'a second query is canceled' );
    cmp_ok( $canceled // 0, '<', $whole, 'before it has read them all' );
}

# Spares the shutdown a large file.
sql( $node, 'SELECT parvac.reset_history()' );

done_testing();
