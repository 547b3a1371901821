# While any database is past the failsafe age, neither the ceiling nor set_cost_rate holds an
# autovacuum or an ANALYZE, however young its own table is.
# Versions: 15 18
use strict;
use warnings;

use ParvacFaults qw(consume_xids);
use ParvacTest   qw(sql wait_until set_conf last_run start_sql finish_sql);
use Queue        qw(use_multixacts);
use VacuumControl qw(
  start_controlled_node create_slow_table create_wide_table make_due hold release wait_for
  wait_for_processes set_rate start_held resume poll_is
);
use Test::More;

my %counters = (
    xids => {
        freeze_age => 100_000,
        settings   => [qw(autovacuum_freeze_max_age vacuum_failsafe_age vacuum_freeze_min_age)],
        age        => 'age(datfrozenxid)',
        consume    => \&consume_xids,
    },
    multixacts => {
        freeze_age => 10_000,
        settings   => [
            qw(autovacuum_multixact_freeze_max_age vacuum_multixact_failsafe_age
              vacuum_multixact_freeze_min_age)
        ],
        age     => 'mxid_age(datminmxid)',
        consume => sub { use_multixacts( @_, 'locked' ) },
    },
);

my $running = <<'SQL';
FROM (SELECT pid, relid, cost_rate FROM parvac.activity
      UNION ALL SELECT pid, relid, cost_rate FROM parvac.analyze_activity) running
SQL

sub pid_on {
    my ( $node, $table ) = @_;
    my $query = "SELECT pid $running WHERE relid = '$table'::regclass";
    return wait_for( "work on $table", sub { sql( $node, $query ) } );
}

for my $name ( sort keys %counters ) {
    my ( $freeze_age, $settings, $age, $consume ) =
      @{ $counters{$name} }{qw(freeze_age settings age consume)};

    # The failsafe age is then 1.05 times the freeze age.
    my $node = start_controlled_node(
        $name,
        "$settings->[0] = $freeze_age",
        "$settings->[1] = 0",
        "$settings->[2] = 0",
        'autovacuum_naptime = 1s',
        'autovacuum_vacuum_cost_delay = 0.01',
        'log_autovacuum_min_duration = -1'
    );
    sql( $node, 'CREATE TABLE old (); CREATE TABLE locked AS SELECT 1' );
    $consume->( $node, 0.9 * $freeze_age );

    # Five young tables take all of autovacuum's workers.
    my @vacuumed = qw(capped slowed configured);
    my @analyzed = qw(capped_analyze slowed_analyze);
    create_slow_table( $node, $_ )      for @vacuumed, 'manual';
    create_wide_table( $node, $_, 300 ) for @analyzed, 'manual_analyze';
    my $parallel = start_held( $node, 'slowed' );
    set_conf( $node, 'parvac.max_cost_rate' => 0.01 );
    resume( $node, $parallel );
    make_due( $node, 'capped' );
    make_due(
        $node, 'configured',
        'autovacuum_vacuum_cost_limit = 1',
        'autovacuum_vacuum_cost_delay = 100'
    );
    make_due( $node, \@analyzed, 'autovacuum_analyze_threshold = 0' );
    my $manual  = start_sql( $node, 'VACUUM manual' );
    my $analyze = start_sql( $node, 'SET vacuum_cost_delay = 0.01', 'ANALYZE manual_analyze' );
    my %pids    = map { $_ => pid_on( $node, $_ ) } @vacuumed, @analyzed, qw(manual manual_analyze);
    set_rate( $node, { pid => $pids{$_} }, 0.001 ) for qw(slowed slowed_analyze);
    wait_for_processes( $node, $pids{slowed}, 3, 'VacuumDelay' );

    # Keeps the database old, and holds back no horizon.
    my $lock = hold( $node, 'LOCK old IN SHARE UPDATE EXCLUSIVE MODE' );

    my $ours = "$running WHERE pid IN (" . join( ', ', values %pids ) . ')';
    $consume->( $node, 0.13 * $freeze_age );
    is( sql( $node, "SELECT count(*) $ours AND cost_rate < 1" ),
        7, "$name: past the freeze age, all are still held" );

    $consume->( $node, 0.03 * $freeze_age );
    my $young = join ', ', map { "'$_'::regclass" } keys %pids;
    poll_is(
        $node,
        "SELECT relid::regclass, cost_rate $running WHERE relid IN ($young) ORDER BY cost_rate",
        "manual|0.01\nconfigured|10",
        "$name: past the failsafe age, only a manual VACUUM and the server's own limit are left"
    );
    is( last_run( $node, $_, 'outcome' ), 'completed', "$name: $_ ended without its failsafe" )
      for qw(capped slowed);
    poll_is( $node, "SELECT pg_stat_get_autoanalyze_count('$_'::regclass)", 1, "$name: $_ ended" )
      for @analyzed;
    is( ( finish_sql($analyze) )[1], q{}, "$name: so did a manual ANALYZE, which has a snapshot" );

    release( $node, $lock );
    poll_is( $node, "SELECT max($age) < $freeze_age FROM pg_database",
        't', "$name: the cluster is frozen" );
    poll_is( $node, "SELECT cost_rate < 1 $running WHERE pid = $pids{configured}",
        't', "$name: then the ceiling holds again" );
    $node->stop('immediate');
    finish_sql($manual);
}

done_testing();
