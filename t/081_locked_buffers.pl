# A hash index and GIN's pending list reach the cost delay with a buffer locked, where nothing can
# interrupt a sleep. Hours of sleep that fall due there must be served elsewhere.
# Versions: 15 17 18
use strict;
use warnings;

use List::Util   qw(max min);
use ParvacFaults qw(arm create_puppet_table restart_with_failing_calls start_puppet_node);
use ParvacTest   qw(finish_sql last_run major_version sql start_sql wait_until);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use VacuumControl qw(hold_indexes leader_of release set_rate wait_for_processes);

my $node = start_puppet_node( 'buffers', 'gin_pending_list_limit = 64MB' );
restart_with_failing_calls($node);

sub lets_others_through {
    my ( $table, $workers, $vacuum ) = @_;

    # Enough keys to reach every bucket.
    my $writer = start_sql( $node, "INSERT INTO $table (id) SELECT generate_series(10001, 12000)" );
    is( ( finish_sql($writer) )[1], q{}, "$table: a writer gets through" );

    sql( $node, 'SELECT pg_cancel_backend(pid) FROM parvac.activity' );
    like( ( finish_sql($vacuum) )[1], qr/canceling statement/, "$table: so does a cancel" );
    return is( last_run( $node, $table, 'outcome, workers_launched, delay_ms > 0' ),
        "canceled|$workers|t", "$table: of a vacuum that was throttled" );
}

# Minor releases move the server's delay points, so a puppet comes to one under a lock.
create_puppet_table( $node, 'hogged' );
arm( $node, map { "hogged.bulkdelete.$_.hog" } qw(serial leader worker) );

# The server cuts a sleep off at four delays, here 8 ms. The newest minors do not sleep under a lock.
sql( $node, 'SET parvac.enabled = off; SET vacuum_cost_delay = 2; VACUUM (PARALLEL 0) hogged' );
my $stock_log = slurp_file( $node->logfile );
my ($stock_slept) = $stock_log =~ /slept for at least (\d+) ms/ or die "stock ran no hog\n";
sql( $node, 'INSERT INTO hogged (id) VALUES (0); DELETE FROM hogged WHERE id % 3 = 0' );

# Without workers too, since a message from one makes the server skip its sleeps.
for my $workers ( 0, 2 ) {
    my $hog = start_sql( $node, 'SET vacuum_cost_delay = 2', "VACUUM (PARALLEL $workers) hogged" );
    wait_until( $node, 'SELECT cost_spent > 100000000 AND delay_ms > 500 FROM parvac.activity' );
    lets_others_through( 'hogged', $workers, $hog );
}

my $log   = slurp_file( $node->logfile, length $stock_log );
my $asked = sprintf '%.0f', max( $log =~ /asked for up to (\d+) us/g ) / 1000;
is( $asked, $stock_slept >= 8 ? 8 : 0, "sleeps under the lock are the server's" );
cmp_ok( min( $log =~ /slept for at least (\d+) ms/g ) // 'Inf', '<', 16, 'and nothing is added' );

# Many buckets and a long pending list, so that the rate drops while the vacuum is in them.
my %definitions = (
    hash => 'hash (id) WITH (fillfactor = 10)',
    gin  => 'gin ((ARRAY[' . join( q{,}, map { "id + $_" } 1 .. 12 ) . ']))'
);
for my $method ( sort keys %definitions ) {
    for my $workers ( 0, 1 ) {
        my $table = "${method}_$workers";
        sql( $node, <<"SQL" );
CREATE TABLE $table (id int);
CREATE INDEX ON $table USING $definitions{$method};
CREATE INDEX ON $table USING $definitions{$method};
INSERT INTO $table SELECT generate_series(1, 10000);
DELETE FROM $table WHERE id % 3 = 0;
SQL
        my $vacuum = start_sql(
            $node,
            'SET vacuum_cost_delay = 5',
            'SET vacuum_cost_limit = 1',
            'SET vacuum_cost_page_dirty = 0',
            "VACUUM (PARALLEL $workers) $table"
        );
        my $busy = $method eq 'hash' ? 1 : $workers + 1;
        wait_until( $node, <<"SQL" );
SELECT parvac.set_cost_rate(pid, 0.001) IS NOT NULL FROM parvac.index_progress
WHERE state = 'vacuuming' GROUP BY pid HAVING count(*) = $busy
SQL
        lets_others_through( $table, $workers, $vacuum );
    }
}

my $elapsed = '1000 * extract(epoch FROM clock_timestamp() - started_at)';

# Starts a vacuum that sleeps for much longer than it works, and then lets it go at full speed.
sub start_mostly_asleep {
    my ( $table, @settings ) = @_;
    my $vacuum = start_sql(
        $node, @settings,
        'SET vacuum_cost_delay = 100',
        'SET vacuum_cost_limit = 1',
        "VACUUM (PARALLEL 1) $table"
    );
    my $leader = leader_of( $node, $table );
    wait_until( $node, "SELECT 2 * delay_ms > $elapsed + 1500 FROM parvac.activity" );
    set_rate( $node, { pid => $leader }, 1e9 );
    return ( $vacuum, $leader );
}

# The leader could not be paced in a hash index while its workers send it messages.
for ( [ 'paced', 0 ], [ 'unpaced', 1 ] ) {
    my ( $table, $by_leader ) = @{$_};
    sql( $node, <<"SQL" );
CREATE TABLE $table AS SELECT generate_series(1, 20000) AS id;
CREATE INDEX ${table}_1 ON $table USING hash (id);
CREATE INDEX ${table}_2 ON $table USING hash (id);
DELETE FROM $table WHERE id % 3 = 0;
SQL

    # So that the worker cannot do both before the leader has had its choice.
    my $pins = hold_indexes( $node, "${table}_1", "${table}_2" );
    my ($vacuum) = $table eq 'paced' ? start_mostly_asleep($table) : start_sql( $node, "VACUUM (PARALLEL 1) $table" );
    wait_until( $node, q{SELECT count(*) = 2 FROM pg_stat_activity WHERE wait_event IN ('BufferPin', 'ParallelFinish')} );
    release( $node, $pins );
    finish_sql($vacuum);
    is( sql( $node, <<"SQL" ), $by_leader, "$table: whether the leader takes a hash index" );
SELECT bool_or(worker_pid IS NULL)::int FROM parvac.index_history WHERE relid = '$table'::regclass
SQL
}

# Up to 16, a second pass takes too many rows.
SKIP: {
    skip 'needs a small store of dead rows', 2 if major_version($node) < 17;
    sql( $node, <<'SQL' );
CREATE TABLE passes AS SELECT generate_series(1, 100000) AS id;
CREATE INDEX passes_hash ON passes USING hash (id) WITH (fillfactor = 20);
CREATE INDEX passes_btree ON passes (id) WHERE id < 5000;
DELETE FROM passes WHERE id % 100 = 0 AND id < 25000;
SQL
    my $in_hash = hold_indexes( $node, 'passes_hash' );
    my ( $vacuum, $leader ) = start_mostly_asleep( 'passes', 'SET maintenance_work_mem = 64' );

    # It waits for its worker for longer than it has slept.
    wait_for_processes( $node, $leader, 1, $_ ) for qw(BufferPin ParallelFinish);
    wait_until( $node, "SELECT 2 * delay_ms < $elapsed FROM parvac.activity" );

    # The leader has done the B-tree, so this pin stops the second pass.
    my $in_btree = hold_indexes( $node, 'passes_btree' );
    release( $node, $in_hash );
    wait_until( $node, 'SELECT index_vacuum_count = 1 FROM pg_stat_progress_vacuum' );
    wait_for_processes( $node, $leader, 1, 'BufferPin' );
    my $of_hash = q{FROM parvac.index_progress WHERE index ~ 'passes_hash'};
    wait_until( $node, "SELECT state = 'done' $of_hash" );
    is( sql( $node, "SELECT worker_pid <> pid $of_hash" ),
        't', 'a leader that has waited for its worker still takes none' );
    release( $node, $in_btree );
    finish_sql($vacuum);
    is( last_run( $node, 'passes', 'outcome, index_passes > 2' ),
        'completed|t', 'and goes on to more passes' );
}

done_testing();
