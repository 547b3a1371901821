# Every sort of table and index keeps its rows and has sound indexes after a vacuum, with the
# settings that matter at their least and at generous values.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest qw(start_node sql wait_until start_sql finish_sql);
use Shapes     qw(load_shapes all_kinds kinds each_method under_each_profile vacuum_is_sound);
use Test::More;

my $node = start_node( 'main', 'allow_in_place_tablespaces = on' );
load_shapes($node);
my $all     = kinds( all_kinds($node) );
my $methods = kinds( each_method() );
my $hundred = kinds( ( each_method(), qw(unique partial expression) ) x 10 );

sql( $node, <<"SQL" );
CALL create_shape('every_kind', $all, 1500);
CALL create_shape('no_index', '{}', 1000);
CALL create_shape('one_index', '{btree}', 1000);
CALL create_shape('hundred_indexes', $hundred, 100);
CALL create_shape('unlogged', $methods, 500, persistence => 'UNLOGGED');
CALL create_shape('roomy', '{sparse, hash, gin}', 500, clauses => 'WITH (fillfactor = 10)');

CREATE TABLESPACE elsewhere LOCATION '';
CALL create_table('parted', $methods, clauses => 'PARTITION BY HASH (id)');
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1)
    PARTITION BY HASH (id);
CREATE TABLE parted_1_0 PARTITION OF parted_1 FOR VALUES WITH (MODULUS 4, REMAINDER 1);
CREATE TABLE parted_1_1 PARTITION OF parted_1 FOR VALUES WITH (MODULUS 4, REMAINDER 3)
    TABLESPACE elsewhere;
CALL add_rows('parted', 800);
CALL create_indexes('parted');
ALTER INDEX parted_0_btree_1_idx SET TABLESPACE elsewhere;

CALL create_table('materialized_source', '{unique, hash, gin_pending, gist}');
CALL add_rows('materialized_source', 500);
CREATE MATERIALIZED VIEW materialized AS SELECT * FROM materialized_source;
CALL create_indexes('materialized');

CALL create_table('concurrent', $methods);
CALL add_rows('concurrent', 500);
SELECT index_commands('concurrent', 'CONCURRENTLY') \\gexec
REINDEX INDEX CONCURRENTLY concurrent_hash_2;
SQL

# Hexadecimal digits hardly compress. Only "plain" must fit in a page.
my %payload_bytes = ( plain => 3200, main => 9600, external => 3200, extended => 3200 );
for my $mode ( sort keys %payload_bytes ) {
    my $payload = sql( $node,
        "SELECT string_agg(md5(i::text), '') FROM generate_series(1, $payload_bytes{$mode} / 32) i"
    );
    sql( $node, <<"SQL" );
CALL create_shape('storage_$mode', '{btree, hash}', 0);
ALTER TABLE storage_$mode ADD payload text, ALTER payload SET STORAGE $mode,
    ALTER payload SET DEFAULT '$payload';
CALL add_rows('storage_$mode', 60);
SQL
    is(
        sql( $node, "SELECT count(*) FROM heaps('storage_$mode')" ),
        $mode eq 'plain' ? 1 : 2,
        "storage $mode: the values are where they should be"
    );
}

# A concurrent build that fails early leaves an index that nothing maintains. One that fails in its
# last wait, for older snapshots, leaves a complete index that writes and vacuums must maintain.
sql( $node, q{CALL create_table('invalid', '{btree, hash, gist}'); CALL add_rows('invalid', 500)} );
my ( $late_failure, @builds ) = split /\n/,
  sql( $node, q{SELECT index_commands('invalid', 'CONCURRENTLY')} );
sql( $node, $_ ) for @builds;
$node->psql(
    'postgres',
    'CREATE UNIQUE INDEX CONCURRENTLY early_failure ON invalid (n)',
    stderr => \my $error
);

my $snapshot = start_sql( $node, 'SELECT pg_sleep(1000)' );
wait_until( $node, q{SELECT true FROM pg_stat_activity WHERE wait_event = 'PgSleep'} );
my $build = start_sql( $node, $late_failure );
wait_until( $node,
    q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'virtualxid'} );
finish_sql($build);
sql( $node, q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'} );
finish_sql($snapshot);
is(
    sql(
        $node,
        'SELECT indexrelid::regclass, indisready FROM pg_index WHERE NOT indisvalid ORDER BY 2'
    ),
    "early_failure|f\ninvalid_btree_1|t",
    'two builds have failed'
);
my $set_valid =
  q{UPDATE pg_index SET indisvalid = %s WHERE indexrelid = 'invalid_btree_1'::regclass};

under_each_profile(
    $node,
    sub {
        my ($profile) = @_;
        my @workers = ( workers => $profile->{workers} );
        vacuum_is_sound( $node, $_, table => $_, @workers )
          for qw(every_kind hundred_indexes unlogged roomy parted materialized concurrent),
          map { "storage_$_" } sort keys %payload_bytes;
        vacuum_is_sound( $node, $_, table => $_, workers => 0 ) for qw(no_index one_index);
        vacuum_is_sound(
            $node, 'temporary',
            table  => 'temporary',
            before =>
              "CALL create_shape('temporary', $methods, 500, 'TEMP'); CALL churn('temporary')",
            vacuum  => 'VACUUM temporary',
            workers => 0
        );

        # Declared valid afterwards, so that the check can scan it.
        vacuum_is_sound(
            $node, 'invalid indexes',
            table  => 'invalid',
            before => sprintf( "$set_valid; CALL churn('invalid')",       'false' ),
            vacuum => sprintf( "VACUUM (PARALLEL 4) invalid; $set_valid", 'true' ),
            @workers
        );
    }
);

# On tables this small the leader may finish before its workers start, unless it is held back.
sql( $node, "CALL create_shape('twins', @{[ kinds( ( each_method() ) x 2 ) ]}, 500)" );
my %run_by_workers;
for my $limit ( 200, 50, 10, 2 ) {
    vacuum_is_sound(
        $node, "throttled to $limit units in 10 ms",
        table  => 'twins',
        vacuum => "SET min_parallel_index_scan_size = 0; SET vacuum_cost_delay = 10;"
          . " SET vacuum_cost_limit = $limit; VACUUM (PARALLEL 8) twins",
        workers => 1
    );
    $run_by_workers{$_} = 1 for split /\n/, sql( $node, <<'SQL' );
SELECT amname FROM parvac.index_history JOIN pg_class c ON c.oid = indexrelid
JOIN pg_am a ON a.oid = relam WHERE worker_pid IS NOT NULL
SQL
    last if keys %run_by_workers == ( () = each_method() );
}
is(
    join( q{ }, sort keys %run_by_workers ),
    'bloom brin btree gin gist hash spgist',
    'workers have vacuumed an index of every access method'
);

# Sixteen buffers are enough for one process here, so they must do however many workers are allowed.
sql( $node, "CALL create_shape('starved', @{[ kinds( (qw(btree hash gin bloom)) x 4 ) ]}, 2000)" );
$node->append_conf( 'postgresql.conf', "shared_buffers = 128kB\nmin_parallel_index_scan_size = 0" );
$node->restart;
vacuum_is_sound(
    $node, 'a worker for each buffer',
    table   => 'starved',
    vacuum  => 'VACUUM (PARALLEL 16) starved',
    workers => 1
);

done_testing();
