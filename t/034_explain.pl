# parvac.explain() says what the next autovacuum then does. Its errors are in sql/explain.sql.
# Versions: any
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use ParvacTest qw(sql set_conf create_bloated_table last_run);
use VacuumControl qw(
  start_scenario_node create_paced_table pace add_dead_rows autovacuum start_order
);

# With one autovacuum at a time, each has the whole pool.
my $node = start_scenario_node(
    'explain',
    'autovacuum_max_workers = 1',
    'min_parallel_index_scan_size = 24kB',
    'parvac.autovacuum_max_parallel_workers = 3'
);

# Takes, for each table, the workers and the bound that explain() is to give. Then lets autovacuum
# run, and compares what it did with all that explain() had said.
sub explains_next_autovacuum {
    my (%expected) = @_;
    my @tables     = sort keys %expected;
    my %plan_of    = map { $_ => sql( $node, <<"SQL" ) } @tables;
SELECT workers, bound_by, serial_reason,
       string_agg(indexrelid::regclass::text, ' ' ORDER BY start_order)
FROM parvac.explain('$_') GROUP BY 1, 2, 3
SQL

    my $offset = -s $node->logfile;
    autovacuum( $node, @tables );
    my $log = slurp_file( $node->logfile, $offset );

    for my $table (@tables) {
        my ( $workers, $bound, $reason, $order ) = split /[|]/, $plan_of{$table}, -1;
        my ($launched) = $log =~ /index vacuum: \d+ planned, (\d+) launched.*[.]$table"/;
        subtest "$table: $expected{$table}" => sub {
            is( "$workers by $bound",                       $expected{$table}, 'the plan' );
            is( $launched,                                  $workers,          'the workers' );
            is( last_run( $node, $table, 'serial_reason' ), $reason, 'the reason for none' );
            is( start_order( $node, $table ),               $order,  'the order' );
        };
    }
    return;
}

create_bloated_table( $node, 'small', rows => 100 );
create_bloated_table( $node, 'wide',  rows => 3000, indexes => 6 );
create_bloated_table( $node, $_, rows => 3000, indexes => 3 ) for qw(narrow serial chosen mixed);
my @timed = create_paced_table( $node, 'timed', 3 );
pace( $node, 'bulkdelete', 1500, $timed[-1] );
pace( $node, 'bulkdelete', 50,  @timed[ 0, 1 ] );
sql( $node, <<'SQL' );
ALTER TABLE serial SET (autovacuum_parallel_workers = 0);
ALTER TABLE chosen SET (autovacuum_parallel_workers = 1);
CREATE INDEX chosen_largest ON chosen (id) WITH (fillfactor = 10);
CREATE INDEX serial_largest ON serial (id) WITH (fillfactor = 10);
ALTER TABLE mixed SET (autovacuum_parallel_workers = 2);
CREATE INDEX mixed_brin ON mixed USING brin ((id + 1));
CREATE INDEX mixed_gin ON mixed USING gin ((ARRAY[id]));
CREATE INDEX mixed_small ON mixed (id) WHERE id < 10;
SQL

explains_next_autovacuum(
    small  => '0 by indexes',
    narrow => '2 by indexes',
    wide   => '3 by parvac.autovacuum_max_parallel_workers',
    serial => '0 by autovacuum_parallel_workers',
    chosen => '1 by autovacuum_parallel_workers',
    mixed  => '2 by autovacuum_parallel_workers',
    timed  => '2 by indexes',
);
is( sql( $node, <<'SQL' ), 'mixed_brin mixed_gin mixed_small|0', 'the leader keeps what it said' );
SELECT string_agg(indexrelid::regclass::text, ' ' ORDER BY plan.index), count(worker_pid)
FROM parvac.explain('mixed') plan JOIN parvac.index_history USING (indexrelid)
WHERE leader_only_reason IS NOT NULL
SQL

# One worker can do both quick indexes while the leader does the slow one.
is( sql( $node, <<'SQL' ), 'public.timed_3|history|t', 'the plan has the timings' );
SELECT index, expected_from, expected_ms >= 1500 FROM parvac.explain('timed') WHERE start_order = 1
SQL
set_conf( $node, 'parvac.autovacuum_pool_size' => 2 );
sql( $node, 'ALTER TABLE wide SET (autovacuum_parallel_workers = 3)' );
add_dead_rows( $node, $_ ) for qw(timed wide);
explains_next_autovacuum( timed => '1 by work', wide => '2 by parvac.autovacuum_pool_size' );

# The settings of whoever asks are not autovacuum's.
my $plan = q{SELECT workers, bound_by, leader_only_reason FROM parvac.explain('timed')};
is( sql( $node, "SET $_; $plan" ), sql( $node, $plan ), "a session's $_ changes nothing" )
  for 'max_parallel_workers = 0', q{min_parallel_index_scan_size = '1GB'};

my @throttled = create_paced_table( $node, 'throttled', 3 );
pace( $node, 'bulkdelete', 20, @throttled );
sql( $node, <<'SQL' );
VACUUM throttled;
ALTER TABLE throttled SET (autovacuum_vacuum_cost_limit = 2, autovacuum_vacuum_cost_delay = 100);
SQL
add_dead_rows( $node, 'throttled' );
explains_next_autovacuum( throttled => '0 by budget' );

done_testing();
