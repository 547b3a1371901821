# parvac.max_replica_lag, with each kind of standby.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(finish_sql last_run new_node set_conf sql start_sql wait_until);
use Queue         qw(use_xids);
use VacuumControl qw(create_paced_table hold_step poll_is release_step start_scenario_node wait_until_held make_due create_wide_table);
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = start_scenario_node( 'primary', 'wal_level = logical', 'max_wal_senders = 4', 'max_replication_slots = 4', q{parvac.max_replica_lag = '500ms'},
    'autovacuum_freeze_max_age = 200000', 'vacuum_failsafe_age = 0' );
sql( $node, 'CREATE TABLE beat (id int); CREATE PUBLICATION beats FOR TABLE beat' );
$node->backup('copy');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup( $node, 'copy', has_streaming => 1 );
$standby->start;

# Unthrottled vacuums that stay until the end.
my @indexes = map { create_paced_table( $node, $_, 1 ) } qw(automatic exempt manual);
hold_step( $node, 'bulkdelete', @indexes );
make_due( $node, 'automatic' );
my @jobs = ( start_sql( $node, 'VACUUM manual' ), start_sql( $node, 'SET parvac.max_replica_lag = 0', 'VACUUM exempt' ) );
wait_until_held( $node, 3 );

my $FULL  = 'Infinity Infinity Infinity';
my $FLOOR = '10000 Infinity 10000';

sub rates_are {
    my ( $expected, $label ) = @_;
    return poll_is( $node, q{SELECT string_agg(cost_rate::text, ' ' ORDER BY relation) FROM parvac.activity}, $expected, $label );
}

sub beat { return sql( $node, 'INSERT INTO beat VALUES (1)' ) }

sub lag_is {
    my ( $test, $label ) = @_;
    return poll_is( $node, "SELECT replica_lag $test FROM parvac.pace", 't', $label );
}

subtest 'idle, paused' => sub {
    lag_is( q{= '0'}, 'an idle standby has no lag' );
    rates_are( $FULL, 'and slows nothing' );

    sql( $standby, 'SELECT pg_wal_replay_pause()' );
    beat();
    rates_are( $FLOOR, 'a paused one brings all to the floor, but a session with its own setting' );
    is( sql( $node, q{SELECT cost_rate, limited_by, replica_lag > '0.5 s' FROM parvac.pace} ), '10000|replica lag|t', 'as the view says' );

    create_wide_table( $node, 'slowed', 3000 );
    sql( $node, 'VACUUM slowed' );
    is( last_run( $node, 'slowed', 'limited_by' ), 'replica lag', 'and the history' );

    set_conf( $node, 'parvac.max_replica_lag' => '1h' );
    rates_are( $FULL, 'not within the limit' );
    set_conf( $node, 'parvac.max_replica_lag' => undef, 'parvac.lag_standbys' => 'other, "third one"' );
    lag_is( 'IS NULL', 'nor if it is not listed' );
    rates_are( $FULL, 'then it does not count' );
    set_conf( $node, 'parvac.lag_standbys' => 'other , STANDBY' );
    rates_are( $FLOOR, 'its name may be in any case' );
    set_conf( $node, 'parvac.lag_standbys' => undef );

    sql( $standby, 'SELECT pg_wal_replay_resume()' );
    rates_are( $FULL, 'the full rate returns when it has caught up' );
};

subtest 'delayed, disconnected' => sub {
    $standby->append_conf( 'postgresql.conf', q{recovery_min_apply_delay = '1h'} );
    $standby->restart;
    beat();
    rates_are( $FLOOR, 'a delayed one counts' );
    $standby->stop;
    rates_are( $FULL, 'one that is gone does not' );
};

subtest 'a logical subscriber' => sub {
    my $subscriber = new_node('subscriber');
    $subscriber->start;
    sql( $subscriber, "CREATE TABLE beat (id int); CREATE SUBSCRIPTION sub CONNECTION '@{[ $node->connstr('postgres') =~ s/'/''/gr ]}' PUBLICATION beats WITH (copy_data = off)" );
    beat();
    wait_until( $subscriber, 'SELECT count(*) = 1 FROM beat' );
    wait_until( $node, q{SELECT replay_lsn IS NOT NULL FROM pg_stat_replication WHERE application_name = 'sub'} );
    my $worker = sql( $subscriber, 'SELECT pid FROM pg_stat_subscription' );
    kill 'STOP', $worker;
    beat();
    lag_is( 'IS NULL', 'is not among *' );
    set_conf( $node, 'parvac.lag_standbys' => '*, sub' );
    rates_are( $FLOOR, 'but counts where it is named' );

    push @indexes, map { create_paced_table( $node, $_, 1 ) } qw(risky shared);
    hold_step( $node, 'bulkdelete', @indexes[ -2, -1 ] );
    use_xids( $node, 106_000 );
    push @jobs, start_sql( $node, 'VACUUM risky' );
    rates_are( "$FLOOR Infinity", 'a vacuum at risk of the failsafe is not slowed' );
    set_conf( $node, autovacuum_vacuum_cost_delay => 10 );
    make_due( $node, 'shared' );
    rates_are( '2000 Infinity 2000 Infinity 18000', 'in the shared account, it alone is spared' );
    kill 'CONT', $worker;
    $subscriber->stop;
};

release_step( $node, 'bulkdelete', @indexes );
finish_sql($_) for @jobs;

done_testing();
