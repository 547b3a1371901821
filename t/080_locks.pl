# A vacuum that sleeps with its workers stands in nobody's way for longer than a stock one. Each
# vacuum here owes hours of sleep, so whatever waited for it would never end.
# Versions: 15 18
use strict;
use warnings;

use ParvacFaults qw(
  consume_xids create_puppet_table log_of odd_methods_sql request_autovacuum stall_in_pass
  start_puppet_node stop_stalling wait_until_stalled
);
use ParvacTest qw(finish_sql last_run sql start_sql);
use Test::More;

my $node = start_puppet_node( 'locks', 'deadlock_timeout = 50ms', 'vacuum_cost_delay = 2ms' );

sub stall_autovacuum {
    my ( $table, $leader ) = @_;
    stall_in_pass( $node, $table, $leader );
    request_autovacuum( $node, $table );
    return wait_until_stalled( $node, $table );
}

sub processes_of {
    my ($pid) = @_;
    return sql( $node,
        "SELECT pid FROM pg_stat_activity WHERE $pid IN (pid, leader_pid) ORDER BY 1" );
}

# The second round also shows that yielding is no failure, which would cost the workers.
create_puppet_table( $node, 'ordinary' );
for ( [ 'sleeps', 'LOCK TABLE ordinary' ],
    [ 'waits', 'ALTER INDEX ordinary_p1 SET TABLESPACE pg_default' ] )
{
    my ( $leader, $ddl ) = @{$_};
    my $pid = stall_autovacuum( 'ordinary', $leader );
    sql( $node, "BEGIN; $ddl; ALTER TABLE ordinary SET (autovacuum_enabled = off); COMMIT" );
    is( last_run( $node, 'ordinary', 'outcome, workers_launched' ),
        'canceled|2', "an autovacuum whose leader $leader yields to $ddl" );
    is( sql( $node, "SELECT count(*) FROM pg_stat_activity WHERE leader_pid = $pid" ),
        0, 'and so do its workers' );
    stop_stalling( $node, 'ordinary' );
}

create_puppet_table( $node, 'old' );
stall_in_pass( $node, 'old', 'sleeps' );
consume_xids( $node, 100_001 );
sql( $node,
    'ALTER TABLE old SET (autovacuum_freeze_max_age = 100000, autovacuum_parallel_workers = 2)' );
my $pid       = wait_until_stalled( $node, 'old' );
my $processes = processes_of($pid);
like(
    sql( $node, "SELECT query FROM pg_stat_activity WHERE pid = $pid" ),
    qr/to prevent wraparound/,
    'an anti-wraparound autovacuum runs with workers'
);

for my $ddl ( 'DROP TABLE old', 'ALTER INDEX old_p1 SET TABLESPACE pg_default' ) {
    my ( undef, $stderr ) = finish_sql( start_sql( $node, q{SET lock_timeout = '500ms'}, $ddl ) );
    like( $stderr, qr/lock timeout/, "it does not yield to $ddl" );
}
is( processes_of($pid), $processes, 'and keeps its workers' );

create_puppet_table( $node, 'by_hand' );
stall_in_pass( $node, 'by_hand', 'waits' );
my $manual     = start_sql( $node, 'VACUUM (PARALLEL 2) by_hand' );
my $manual_pid = wait_until_stalled( $node, 'by_hand' );

my ( undef, $report ) = finish_sql(
    start_sql(
        $node,
        'CREATE TABLE other AS SELECT generate_series(1, 100) AS id',
        'CREATE INDEX CONCURRENTLY other_id ON other (id)',
        'REINDEX INDEX CONCURRENTLY other_id',
        'DELETE FROM other',
        'VACUUM (VERBOSE) other'
    )
);
is( sql( $node, q{SELECT indisvalid FROM pg_index WHERE indrelid = 'other'::regclass} ),
    't', 'an index is built concurrently beside a manual and an automatic vacuum' );
like( $report, qr/tuples: 100 removed, 0 remain/, 'rows deleted since they began can be removed' );
is( sql( $node, 'SELECT count(*), sum(workers) FROM parvac.activity' ),
    '2|4', 'both ran all the while' );
sql( $node, "SELECT pg_cancel_backend($manual_pid)" );
finish_sql($manual);

sql( $node, 'CREATE ROLE dropper IN ROLE pg_signal_backend' );
for my $drop ( 'DROP DATABASE doomed', 'DROP DATABASE doomed WITH (FORCE)' ) {
    sql( $node, 'CREATE DATABASE doomed OWNER dropper' );
    stall_in_pass( $node, 'doomed', 'sleeps' );
    $node->safe_psql( 'doomed', odd_methods_sql('puppet') . <<'SQL' );
CREATE TABLE doomed WITH (autovacuum_parallel_workers = 2, autovacuum_vacuum_threshold = 0)
    AS SELECT generate_series(1, 1000) AS id;
CREATE INDEX doomed_p1 ON doomed USING puppet (id);
CREATE INDEX doomed_p2 ON doomed USING puppet (id);
CREATE INDEX doomed_p3 ON doomed USING puppet (id);
DELETE FROM doomed;
SQL
    wait_until_stalled( $node, 'doomed' );
    is( $node->psql( 'postgres', "SET ROLE dropper; $drop" ), 0, "$drop ends an autovacuum" );
    is( sql( $node, q{SELECT count(*) FROM parvac.activity WHERE datname <> 'postgres'} ),
        0, 'which leaves no run behind' );
}

sub shuts_down {
    my ($mode) = @_;
    my $log = log_of( $node, sub { $node->stop($mode) } );
    like( $log, qr/database system is shut down/, "a $mode shutdown ends an anti-wraparound run" );
    return unlike( $log, qr/abnormal|terminated by signal|PANIC/, 'and is clean' );
}

shuts_down('smart');
stall_in_pass( $node, 'old', 'sleeps' );
$node->start;
wait_until_stalled( $node, 'old' );
shuts_down('fast');

done_testing();
