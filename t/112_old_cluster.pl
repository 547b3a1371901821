# An invalid database ages for ever, and must not lift the ceiling for ever. A vacuum in its
# failsafe still takes notice of reloads.
# Versions: 16 18
use strict;
use warnings;

use ParvacFaults qw(consume_xids);
use ParvacTest   qw(sql wait_until set_conf major_version last_run);
use VacuumControl qw(
  start_controlled_node create_slow_table create_wide_table make_due hold release leader_of
  wait_for_processes wait_for_run poll_is log_since
);
use Test::More;

my $node = start_controlled_node(
    'old_cluster',
    'autovacuum = off',
    'autovacuum_freeze_max_age = 100000',
    'vacuum_failsafe_age = 0',
    'vacuum_freeze_min_age = 0',
    'log_autovacuum_min_duration = -1'
);

# As an interrupted DROP DATABASE leaves it.
sql( $node, <<'SQL' );
CREATE DATABASE invalid;
UPDATE pg_database SET datconnlimit = -2 WHERE datname = 'invalid';
SQL
create_wide_table( $node, 'old', 1000 );
sql( $node, 'ALTER TABLE old SET (log_autovacuum_min_duration = 0)' );

# The table must pass from young to beyond the failsafe age unseen.
my $lock = hold( $node, 'LOCK old IN SHARE UPDATE EXCLUSIVE MODE' );
consume_xids( $node, 106_000 );
my $pin = hold( $node, q{SELECT pin_page('old', 100)} );
release( $node, $lock );
set_conf( $node, autovacuum => 'on' );
my $leader = leader_of( $node, 'old' );
wait_for_processes( $node, $leader, 1, 'BufferPin' );

set_conf( $node, log_line_prefix => 'reloaded ' );
release( $node, $pin );
wait_for_run( $node, 'old' );
is( last_run( $node, 'old', 'outcome' ), 'failsafe', 'an autovacuum was in its failsafe' );
SKIP: {
    skip 'autovacuum reloads only between tables', 1 if major_version($node) < 16;
    like(
        log_since( $node, 0 ),
        qr/^reloaded\ LOG:\ +automatic\ [^"\n]*"postgres[.]public[.]old"/mx,
        'a reload reached it before its end'
    );
}

poll_is( $node, 'SELECT array_agg(datname) FROM pg_database WHERE age(datfrozenxid) > 105000',
    '{invalid}', 'only the invalid database stays old' );

create_slow_table( $node, 'young' );
wait_until( $node, 'SELECT count(*) = 0 FROM parvac.activity' );
set_conf( $node, 'parvac.max_cost_rate' => 0.01 );
make_due( $node, 'young' );
$leader = leader_of( $node, 'young' );
poll_is( $node, "SELECT cost_rate < 1 AND delay_ms > 300 FROM parvac.activity WHERE pid = $leader",
    't', 'the ceiling holds all the same' );

done_testing();
