# What turns the prefetch off.
# Versions: 16 18
use strict;
use warnings;

use DiskSpy qw(
  create_paged_table delete_from_pages file_of make_cold start_spied_node trace_of traffic_of
);
use Fcntl qw(O_DIRECT O_RDONLY);
use ParvacTest qw(last_run major_version set_conf sql);
use Test::More;
use VacuumControl qw(autovacuum);

my $node = start_spied_node( 'off', 'allow_in_place_tablespaces = on' );
sql( $node, <<'SQL' );
CREATE TABLESPACE never LOCATION '' WITH (maintenance_io_concurrency = 0);
CREATE TABLESPACE always LOCATION '' WITH (maintenance_io_concurrency = 10);
SQL

# A new table with dead rows, with its heap and its index in these tablespaces.
my $tables = 0;

sub new_table {
    my @spaces = @_;
    my ( $heap_space, $index_space ) = map { $_ // 'pg_default' } @spaces[ 0, 1 ];
    my $table = 't' . ++$tables;
    create_paged_table( $node, $table, 200, clauses => "TABLESPACE $heap_space" );
    sql( $node,
        "CREATE INDEX ${table}_wide ON $table (id, padding) WITH (fillfactor = 15) TABLESPACE $index_space"
    );
    delete_from_pages( $node, $table );
    return $table;
}

# Which of the heap and the index got advice. Both must have been read.
sub advised {
    my ( $table, $vacuum ) = @_;
    my $trace =
      trace_of( $node, ref $vacuum ? $vacuum : sub { sql( $node, "$vacuum; VACUUM $table" ) } );
    my %traffic = (
        heap  => traffic_of( $trace, file_of( $node, $table ) ),
        index => traffic_of( $trace, file_of( $node, "${table}_wide" ) )
    );
    return 'not read' if grep { $_->{read} < 100 } values %traffic;
    return join q{ }, grep { $traffic{$_}{advised} > 0 } sort keys %traffic;
}

my %table = (
    ( map { $_ => new_table() } qw(default session server direct) ),
    heap_never  => new_table('never'),
    index_never => new_table( undef,    'never' ),
    always      => new_table( 'always', 'always' ),
);
make_cold($node);

my $serial = 'SET max_parallel_maintenance_workers = 0';
is( advised( $table{default}, $serial ), 'heap index', 'by default, both get advice' );
is( advised( $table{session}, 'SET maintenance_io_concurrency = 0' ),
    q{}, 'with maintenance_io_concurrency = 0 in the session, neither' );
is( advised( $table{heap_never},  $serial ), 'index', "the heap goes by its tablespace's setting" );
is( advised( $table{index_never}, $serial ), 'heap',  'and an index by that of its own' );

set_conf( $node, maintenance_io_concurrency => 0 );
is( advised( $table{server}, sub { autovacuum( $node, $table{server} ) } ),
    q{}, "autovacuum goes by the server's" );
is( advised( $table{always}, $serial ), 'heap index', "which a tablespace's overrides" );
set_conf( $node, maintenance_io_concurrency => undef );

SKIP: {
    skip 'direct I/O needs 16', 2 if major_version($node) < 16;
    skip 'the file system has no direct I/O', 2
      if !sysopen my $probe, $node->data_dir . '/PG_VERSION', O_RDONLY | O_DIRECT;
    make_cold( $node, 'debug_io_direct = data' );
    is( advised( $table{direct}, $serial ), q{}, 'direct I/O turns it off' );
    is( last_run( $node, $table{direct}, 'outcome' ), 'completed', 'and the vacuum completes' );
}

done_testing();
