# The server's own autovacuum leads parallel workers, also against wraparound.
use strict;
use warnings;

use ParvacTest    qw(sql poll set_conf last_run indexes_are_sound);
use VacuumControl qw(
  start_controlled_node create_slow_table make_due hold_indexes release leader_of processes_of
  wait_for_processes start_held finish_held wait_for_run activity log_since
);
use VacuumCost qw(autovacuum_report);
use Test::More;

my $node = start_controlled_node('autovacuum');
create_slow_table( $node, $_, indexes => 4 ) for qw(ordinary alone old);

my $vacuum = start_held( $node, 'ordinary' );
is(
    sql( $node, 'SELECT backend_type ' . processes_of( $vacuum->{pid} ) . ' ORDER BY 1' ),
    "autovacuum worker\nparallel worker\nparallel worker",
    'an autovacuum worker and two workers are each inside an index'
);
is( activity( $node, $vacuum, 'relation, is_autovacuum, workers' ),
    'public.ordinary|t|2', 'parvac.activity shows the vacuum' );
finish_held( $node, $vacuum );
is( last_run( $node, 'ordinary', 'outcome, workers_launched' ), 'completed|2', 'it completes' );
like(
    autovacuum_report( $node, 'ordinary' ),
    qr/index scans: 1\n.*tuples: 1200 removed.*(?:index "ordinary_c\d": pages.*){4}/s,
    'the server reports on the table and every index'
);
my $message = qr/LOG: +parallel workers: index vacuum: 2 planned, 2 launched in total/;
ok( poll( sub { log_since( $node, 0 ) =~ $message } ), 'parvac adds its message' );
indexes_are_sound( $node, 'ordinary', 'the indexes are sound' );

# Only the threat of wraparound makes autovacuum take a table for which it is turned off.
sql( $node, <<'SQL' );
DO $$ BEGIN FOR i IN 1..100001 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$;
SQL
my $hold = hold_indexes( $node, map { "old_c$_" } 1 .. 4 );
sql( $node, 'ALTER TABLE old SET (autovacuum_freeze_max_age = 100000)' );
wait_for_processes( $node, leader_of( $node, 'old' ), 3, 'BufferPin' );
release( $node, $hold );
like(
    autovacuum_report( $node, 'old' ),
    qr/to prevent wraparound/,
    'an anti-wraparound autovacuum leads two workers'
);
indexes_are_sound( $node, 'old', 'its indexes are sound' );

set_conf( $node, 'parvac.autovacuum_max_parallel_workers' => 0 );
make_due( $node, 'alone' );
wait_for_run( $node, 'alone' );
is( last_run( $node, 'alone', 'outcome, workers_planned, serial_reason' ),
    'completed|0|disabled', 'parvac.autovacuum_max_parallel_workers = 0 makes it serial' );
indexes_are_sound( $node, 'alone', 'the indexes are sound after a serial autovacuum' );

done_testing();
