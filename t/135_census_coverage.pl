# What the queue covers in odd databases and under odd settings, and what parvac.status says of it.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest qw(set_conf sql start_node);
use Queue      qw(
  autovacuum_goes_on dead_rows_table log_is_quiet parvac_complaints row_is status_matches use_xids
);
use VacuumControl qw(log_position log_since);
use Test::More;

my $node = start_node('coverage');

subtest 'odd databases' => sub {
    sql( $node, 'CREATE DATABASE odd' );
    $node->safe_psql( 'odd', dead_rows_table( 'shut_in', 99 ) );
    sql( $node, 'ALTER DATABASE odd ALLOW_CONNECTIONS false' );
    $node->restart;
    row_is( $node, 'shut_in', 'datname', 'odd', 'one that allows no connections is covered' );

    my $position = log_position($node);
    sql( $node, q{UPDATE pg_database SET datallowconn = true, datcollate = 'none' WHERE datname = 'odd'} );
    status_matches( $node, 'f', 'fails: see the server log', 'one that cannot be entered is not' );
    like( "@{ parvac_complaints( log_since( $node, $position ) ) }", qr/\A[^\n]*FATAL:  database locale is incompatible with operating system\z/, 'and is logged' );

    sql( $node, q{UPDATE pg_database SET datconnlimit = -2 WHERE datname = 'odd'} );
    status_matches( $node, 't', 'covers 3 of 3', 'an invalid one is left alone' );
    row_is( $node, 'shut_in', 'datname', q{}, 'and has no rows' );
    autovacuum_goes_on( $node, 'beside' );
    is( scalar @{ parvac_complaints( log_since( $node, $position ) ) }, 1, 'all in one message' );
    sql( $node, 'DROP DATABASE odd' );
};

subtest 'switched off' => sub {
    sql( $node, dead_rows_table( 'due', 99, 'autovacuum_enabled = off' ) );
    my $position = log_position($node);
    set_conf( $node, track_counts => 'off' );
    status_matches( $node, 'f', 'track_counts is off', 'status names track_counts' );
    sql( $node, 'CREATE TABLE uncounted () WITH (autovacuum_freeze_max_age = 100000)' );
    use_xids( $node, 100_001 );
    row_is( $node, 'uncounted', 'reason', 'wraparound', 'a new table is still found, and ages' );
    sql( $node, 'VACUUM (FREEZE) uncounted' );
    row_is( $node, 'uncounted', 'reason', q{}, 'and its vacuum is noticed' );

    set_conf( $node, track_counts => undef, 'parvac.enabled' => 'off' );
    status_matches( $node, 'f', 'parvac.enabled is off', 'status names parvac.enabled' );
    is( sql( $node, 'SELECT count(*) FROM parvac.queue' ), 0, 'which empties the queue' );
    set_conf( $node, 'parvac.enabled' => undef );
    row_is( $node, 'due', 'reason', 'dead rows', 'until it is on again' );
    log_is_quiet( $node, $position );
};

done_testing();
