# With the prefetch on and off, vacuums of two copies of a database leave the same bytes in every
# file of a table, report the same, and cost the same.
# Versions: 15 18
use strict;
use warnings;

use Digest::MD5             qw(md5_hex);
use DiskSpy                 qw(make_cold start_spied_node trace_of);
use ParvacTest              qw(sql);
use PostgreSQL::Test::Utils qw(slurp_file);
use Shapes                  qw(each_method kinds load_shapes);
use Test::More;
use VacuumControl qw(load_function);

# No page is evicted but by a ring, so each vacuum finds the same ones in shared buffers.
my $node = start_spied_node( 'same', 'shared_buffers = 128MB', 'autovacuum = off' );
load_shapes($node);
load_function( $node, 'seed_random', 'seed_random(int) RETURNS void' );
my $kinds = kinds( each_method(), 'sparse' );
sql( $node, <<"SQL" );
CALL create_shape('dense', $kinds, 5000, '', 'WITH (fillfactor = 10)');
CALL churn('dense');
CALL create_shape('sparse', $kinds, 5000, '', 'WITH (fillfactor = 10)');
VACUUM sparse;
DELETE FROM sparse WHERE id % 1000 < 300 AND id % 20 = 0;
SQL
my %concurrency = ( with_prefetch => 10, without => 0 );
$node->safe_psql( 'template1', "CREATE DATABASE $_ TEMPLATE postgres STRATEGY file_copy" )
  for keys %concurrency;
make_cold($node);

my %vacuums = (
    dense  => 'VACUUM (VERBOSE, PARALLEL 0) dense',
    sparse => 'SET vacuum_cost_delay = 0.1; VACUUM (VERBOSE, PARALLEL 0) sparse',
);
my $page_size = sql( $node, 'SHOW block_size' );

# Leaves out each page's LSN and checksum.
sub digest {
    my ($file) = @_;
    return -e $file ? md5_hex( unpack '(x10 a' . ( $page_size - 10 ) . ')*', slurp_file($file) ) : q{};
}

sub outcome {
    my ( $database, $table ) = @_;
    my ( $output, $report );
    my $trace = trace_of(
        $node,
        sub {
            $node->psql( $database, <<"SQL", stdout => \$output, stderr => \$report, on_error_die => 1 );
SET maintenance_io_concurrency = $concurrency{$database};
SELECT FROM seed_random(1) \\gset
$vacuums{$table};
CHECKPOINT;
SELECT cost_spent FROM parvac.history WHERE relid = '$table'::regclass ORDER BY run_id DESC LIMIT 1;
SELECT relname, pg_relation_filepath(oid) FROM pg_class WHERE relname ~ '^$table' ORDER BY 1;
SQL
        },
        $concurrency{$database} ? ['disk.slow'] : []
    );
    my ( $cost, %paths ) = split /[|\n]/, $output;
    my %files;
    for my $name ( keys %paths ) {
        $files{"$name$_"} = digest( $node->data_dir . "/$paths{$name}$_" ) for q{}, qw(_vm _fsm);
    }
    return {
        advice => scalar( grep { $_->[1] eq 'advice' } @{$trace} ),
        cost   => $cost,
        files  => \%files,
        report => [ $report =~ /^((?:pages:|tuples:|index |buffer usage:).*)/gm ],
    };
}

for my $table ( sort keys %vacuums ) {
    my ( $on, $off ) = map { outcome( $_, $table ) } qw(with_prefetch without);
    ok( $on->{advice} > 0 && $off->{advice} == 0, "$table: only one vacuum gave advice" );
    like( "@{ $on->{report} }", qr/tuples: [1-9]\d* removed.*buffer usage/, "$table: it had work" );
    is_deeply( $on->{files},  $off->{files},  "$table: the same table, maps and indexes" );
    is_deeply( $on->{report}, $off->{report}, "$table: the same report" );
    is( $on->{cost}, $off->{cost}, "$table: the same cost" );
}

done_testing();
