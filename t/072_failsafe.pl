# The wraparound failsafe lifts every throttle, wherever a vacuum is. Each vacuum here owes hours
# of sleep when its table's age passes the limit.
# Versions: 15 16 18
use strict;
use warnings;

use ParvacFaults qw(
  arm consume_xids create_puppet_table request_autovacuum stall_in_pass start_puppet_node
  wait_until_stalled
);
use ParvacTest qw(finish_sql indexes_are_sound last_run set_conf sql start_sql wait_until);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_puppet_node(
    'failsafe',
    'autovacuum_freeze_max_age = 100000',
    'vacuum_failsafe_age = 0',
    'parvac.max_cost_rate = 500000',
    'parvac.autovacuum_pool_size = 4'
);

my $throttle = 'SET vacuum_cost_delay = 2';
my ( %jobs, %sleepers );

my @in_pass = map { ( [ $_, 'sleeps' ], [ $_, 'waits' ] ) } qw(automatic delay ceiling live_rate);
my @tables  = ( ( map { join '_', @{$_} } @in_pass ), qw(serial heap_scan) );
create_puppet_table( $node, $_ ) for @tables, 'late';

for (@in_pass) {
    my ( $limit, $leader ) = @{$_};
    my $table = "${limit}_$leader";
    stall_in_pass( $node, $table, $leader );
    $sleepers{$table} = $leader eq 'sleeps' ? 3 : 2;
    if ( $limit eq 'automatic' ) {
        request_autovacuum( $node, $table );
        next;
    }
    $jobs{$table} =
      start_sql( $node, ( $limit eq 'delay' ? $throttle : () ), "VACUUM (PARALLEL 2) $table" );
}
arm( $node, 'serial.bulkdelete.serial.spend' );
$jobs{serial} = start_sql( $node, $throttle, 'VACUUM (PARALLEL 0) serial' );
$jobs{heap_scan} =
  start_sql( $node, 'SET vacuum_cost_delay = 100', 'SET vacuum_cost_limit = 1',
    'VACUUM heap_scan' );
wait_until( $node, <<'SQL' );
SELECT count(parvac.set_cost_rate(pid, 0.001)) = 1 FROM parvac.activity WHERE relation ~ 'heap_scan'
SQL

for (@in_pass) {
    my ( $limit, $leader ) = @{$_};
    my $pid = wait_until_stalled( $node, "${limit}_$leader" );
    sql( $node, "SELECT parvac.set_cost_rate($pid, 1)" ) if $limit eq 'live_rate';
}
wait_until( $node, <<'SQL' );
SELECT count(*) = 1 FROM parvac.index_progress WHERE index ~ 'serial_p' AND state = 'vacuuming'
SQL

# No more autovacuums, which would find every catalog old.
set_conf( $node, autovacuum_naptime => '1h' );

# Keeps every table old, whatever vacuums it.
start_sql( $node, 'BEGIN', 'SELECT pg_current_xact_id()', 'SELECT pg_sleep(1000)' );
wait_until( $node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'} );

# The limit is 105,000.
my $ours = q{relid::regclass::text IN ('} . join( q{', '}, @tables ) . q{')};
is(
    consume_xids( $node, 104_000, "SELECT count(*) FROM parvac.activity WHERE $ours" ),
    scalar @tables,
    'short of the limit, every vacuum is still throttled'
);
my %slept_before = split /[|\n]/x,
  consume_xids( $node, 1100, "SELECT relid::regclass, delay_ms FROM parvac.activity WHERE $ours" );

my %stderr = map { $_ => ( finish_sql( $jobs{$_} ) )[1] } keys %jobs;
wait_until( $node,
    'SELECT count(DISTINCT relid) = ' . @tables . " FROM parvac.history WHERE $ours" );

for my $table (@tables) {
    my ( $outcome, $slept ) = split /[|]/x, sql( $node, <<"SQL" );
SELECT outcome, delay_ms FROM parvac.history WHERE relid = '$table'::regclass
ORDER BY run_id LIMIT 1
SQL
    is( $outcome, 'failsafe', "$table: ended by the failsafe" );

    # A vacuum that had already ended slept no more.
    cmp_ok( ( $slept - ( $slept_before{$table} // $slept ) ) / ( $sleepers{$table} // 1 ),
        '<', 2000, "$table: slept for under 2 s more" );
    like(
        $stderr{$table} // slurp_file( $node->logfile ),
        qr/WARNING: \s+ bypassing\ nonessential\ maintenance\ of\ table\ "\S+[.]$table"/x,
        "$table: with the server's own warning"
    );
    indexes_are_sound( $node, $table, "$table: the indexes are sound" );
}

set_conf( $node, 'parvac.max_cost_rate' => 0.01 );
sql( $node, "$throttle; VACUUM (PARALLEL 2, DISABLE_PAGE_SKIPPING) late" );
is( last_run( $node, 'late', 'outcome, delay_ms' ),
    'failsafe|0', 'a vacuum that starts beyond the limit never sleeps' );

done_testing();
