# What parvac does when its own steps go wrong: a set of dead rows that lacks one, and no memory
# while it recovers from an error.
# Versions: 15 17 18
use strict;
use warnings;

use ParvacFaults qw(all_indexes_are_clean arm create_puppet_table disarm start_puppet_node);
use ParvacTest
  qw(sql create_bloated_table last_run start_sql finish_sql test_module indexes_are_sound);
use Test::More;
use VacuumControl qw(load_function hold release leader_of wait_for_processes);

my $node = start_puppet_node('own_faults');
load_function( $node, 'miscount_dead_rows', 'miscount_dead_rows(int) RETURNS bigint' );

for my $workers ( 0, 2 ) {
    my $table = "miscounted_$workers";
    create_bloated_table( $node, $table, rows => 3000 );

    # The last page has no dead row, and the vacuum must wait for its pin to freeze it.
    sql( $node, "INSERT INTO $table SELECT n, n, n, n, n FROM generate_series(3001, 3500) n" );
    my $pin = hold( $node,
        "SELECT pin_page('$table', (pg_relation_size('$table') / 8192)::int - 1)" );
    my $job    = start_sql( $node, "VACUUM (FREEZE, PARALLEL $workers) $table" );
    my $leader = leader_of( $node, $table );
    wait_for_processes( $node, $leader, 1, 'BufferPin' );
    is( sql( $node, "SELECT miscount_dead_rows($leader)" ),
        1001, "$table: the server counts a row more than parvac will find" );
    release( $node, $pin );

    my @warnings = ( finish_sql($job) )[1] =~ /WARNING: +(.*)/g;
    is_deeply(
        \@warnings,
        [q{parvac's set of dead rows disagrees with the server's}],
        "$table: one warning"
    );
    is( sql( $node, <<"SQL" ), '4|0', "$table: the leader vacuums each index" );
SELECT count(*) FILTER (WHERE tuples_removed = 1000), count(worker_pid)
FROM parvac.index_history WHERE relid = '$table'::regclass
SQL
    indexes_are_sound( $node, $table, "$table: the indexes are sound" );
}

{
    local $ENV{LD_PRELOAD} = test_module('failing_malloc');
    $node->restart;
}
create_puppet_table( $node, $_ ) for qw(starved next);
my @cues = map { "starved.bulkdelete.$_" } qw(leader.ramble worker.hold);
arm( $node, @cues );
my ($stdout) = finish_sql(
    start_sql(
        $node,
        'VACUUM (PARALLEL 2) starved',
        '\echo :SQLSTATE',
        'SELECT count(*) FROM parvac.activity',
        q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'},
        'VACUUM (PARALLEL 2) next'
    )
);
disarm( $node, @cues );
is( $stdout, "53200\n0\n0", 'without memory to copy an error, the vacuum fails and leaves nothing' );
is( last_run( $node, 'starved', 'outcome' ), 'failed', 'the history says so' );
is( last_run( $node, 'next', 'outcome, workers_launched >= 2' ),
    'completed|t', 'the same session vacuums in parallel again' );
sql( $node, 'VACUUM starved' );
all_indexes_are_clean( $node, 'starved', 'starved, vacuumed again' );

done_testing();
