# At the default of eight worker slots, the scheduler and the index workers leave three to others.
# Versions: any
use strict;
use warnings;

use ParvacTest    qw(set_conf sql);
use Scheduler     qw($CRAWL await_ticks hurry run_is start_scheduler_node worker_on);
use VacuumControl qw(
  count_held create_paced_table create_wide_table hold_step make_due poll_is release_step wait_for
);
use Test::More;

my $node = start_scheduler_node(
    'slots',
    'max_worker_processes = 8',
    'max_parallel_workers = 8',
    'autovacuum_naptime = 1s',
    'autovacuum_max_workers = 1'
);
my $WORKERS = q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'};
my $STATUS  = q{SELECT active, substring(detail FROM '^\w+ vacuums .* slots') FROM parvac.status WHERE component = 'scheduler'};

my @indexes = create_paced_table( $node, 'indexed', 6 );
hold_step( $node, 'bulkdelete', @indexes );
make_due( $node, 'indexed', 'autovacuum_parallel_workers = 2', 'parvac.scheduled = off' );

# A census or a catalog's vacuum may have a slot just when the workers start. Autovacuum comes again.
wait_for(
    'a leader and two workers',
    sub {
        sql( $node, <<'SQL' );
SELECT pg_cancel_backend(pid) FROM parvac.activity JOIN pg_stat_activity USING (pid)
WHERE relation = 'public.indexed' AND workers < 2 AND xact_start < now() - interval '2 s'
SQL
        return count_held($node) == 3;
    }
);
poll_is( $node, $WORKERS, 2, "autovacuum's only worker has two index workers, which leaves four slots" );

await_ticks( $node, 3 );
run_is( $node, 'clock', 'started_by', 'scheduler', 'a hot table is still served' );

my ($first) = create_paced_table( $node, 'borrower', 1 );
hold_step( $node, 'bulkdelete', $first );
hurry( $node, 'borrower' );
worker_on( $node, 'borrower' );
sql( $node, 'BEGIN; INSERT INTO clock VALUES (1); ROLLBACK' );
poll_is( $node, $STATUS, 'f|all vacuums are left to autovacuum for lack of worker slots', 'with the fourth taken, no more start' );

sub finish_a_workers_index {
    my $index = sql( $node, q{SELECT indexrelid::regclass FROM parvac.index_progress WHERE index ~ 'indexed' AND state = 'vacuuming' AND worker_pid <> pid LIMIT 1} );
    return release_step( $node, 'bulkdelete', $index );
}
finish_a_workers_index();
poll_is( $node, $WORKERS, 1, 'an index worker leaves after its index, to give that back' );
poll_is( $node, $STATUS, 't|', 'and the hot table has a slot again' );
release_step( $node, 'bulkdelete', $first );

create_wide_table( $node, $_, 3000 ) for qw(giant second_giant);
sql( $node, 'DELETE FROM giant WHERE id = 1; DELETE FROM second_giant WHERE id = 1' );
set_conf( $node, 'parvac.scheduler_workers' => 3 );
hurry( $node, 'giant', $CRAWL );
worker_on( $node, 'giant' );
hurry( $node, 'second_giant', $CRAWL );
poll_is( $node, $STATUS, 't|long vacuums are left to autovacuum for lack of worker slots', 'a long vacuum leaves four' );
finish_a_workers_index();
worker_on( $node, 'second_giant' );
poll_is( $node, $WORKERS, 0, 'but goes before an index worker' );

done_testing();
