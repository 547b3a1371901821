# parvac.max_wal_rate holds all vacuums together, and keeps none from ending.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(create_bloated_table finish_sql last_run set_conf sql start_sql wait_until);
use Queue         qw(use_xids);
use VacuumControl qw(await_autovacuums make_due poll_is start_scenario_node);
use Test::More;

my $node = start_scenario_node( 'wal', 'autovacuum_freeze_max_age = 100000', 'vacuum_failsafe_age = 0', 'gin_pending_list_limit = 256kB' );

subtest 'together' => sub {
    create_bloated_table( $node, $_, rows => 30_000 ) for qw(automatic manual parallel);
    sql( $node, 'CHECKPOINT' );
    set_conf( $node, 'parvac.max_wal_rate' => '3MB' );
    my $position = sql( $node, 'SELECT pg_current_wal_insert_lsn()' );
    my $mark = make_due( $node, 'automatic' );
    my @jobs = map { start_sql( $node, $_ ) } 'VACUUM (PARALLEL 0) manual', 'VACUUM (PARALLEL 3) parallel';
    poll_is( $node, 'SELECT limited_by, wal_rate BETWEEN 1e6 AND 4e6 FROM parvac.pace', 'wal rate|t', 'the view shows the limit at work' );
    finish_sql($_) for @jobs;
    await_autovacuums( $node, $mark, 'automatic' );

    my ( $written, $counted, $seconds ) = split /[|]/, sql( $node, <<"SQL" );
SELECT pg_current_wal_insert_lsn() - '$position', sum(wal_bytes),
    extract(epoch FROM max(started_at + elapsed_ms * interval '1 ms') - min(started_at))
FROM parvac.history WHERE relation ~ '^public'
SQL
    ok( $counted > 0.95 * $written && $counted <= $written, "the vacuums wrote $counted of $written bytes" );
    cmp_ok( $seconds + 0.2, '>=', $counted / ( 3 * 2**20 ), 'no faster than the limit' );
    is( last_run( $node, 'parallel', 'workers_launched, limited_by' ), '3|wal rate', 'as the history says' );
};

subtest "GIN's pending list" => sub {
    sql( $node, <<'SQL' );
CREATE TABLE tagged (tags int[]); CREATE INDEX ON tagged USING gin (tags);
INSERT INTO tagged SELECT array(SELECT id * 20 + n FROM generate_series(1, 20) n) FROM generate_series(1, 500) id;
DELETE FROM tagged WHERE tags[1] % 3 = 0
SQL
    my $writer = start_sql( $node, 'SET application_name = writer', 'SET gin_pending_list_limit = 1000000', <<'SQL' );
DO $$ BEGIN LOOP
    INSERT INTO tagged SELECT array(SELECT (random() * 9999)::int + id FROM generate_series(1, 20)) FROM generate_series(1, 10) id;
    COMMIT; PERFORM pg_sleep(0.02);
END LOOP; END $$
SQL
    wait_until( $node, 'SELECT count(*) > 500 FROM tagged' );
    set_conf( $node, 'parvac.max_wal_rate' => '200kB' );
    sql( $node, 'VACUUM tagged' );
    is( last_run( $node, 'tagged', 'outcome, limited_by' ), 'completed|wal rate', 'its vacuum ends under steady inserts' );
    sql( $node, q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'writer'} );
    finish_sql($writer);
};

subtest 'wraparound' => sub {
    set_conf( $node, 'parvac.max_wal_rate' => '1kB' );
    create_bloated_table( $node, 'old' );
    use_xids( $node, 106_000 );
    poll_is( $node, 'SELECT max(age(datfrozenxid)) < 100000 FROM pg_database', 't', 'the least rate keeps no table from being frozen' );
};

done_testing();
