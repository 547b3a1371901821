# Watchdogs and monitors that know only stock autovacuum neither stop nor miscount a parallel one.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest qw(sql wait_until last_run indexes_are_sound);
use VacuumControl qw(
  start_controlled_node create_slow_table make_due await_autovacuums start_held finish_held
  wait_for_run wait_for_processes resume log_position log_since
);
use Test::More;

my $node = start_controlled_node('watchdog');

sub strike {
    my ($function) = @_;
    return sql( $node, <<"SQL" );
SELECT count($function(pid)) FROM pg_stat_activity
WHERE backend_type <> 'autovacuum worker' AND query LIKE '%autovacuum%' AND pid <> pg_backend_pid()
SQL
}

sub first_run {
    my ( $table, $expressions ) = @_;
    wait_for_run( $node, $table );
    return sql( $node,
        "SELECT $expressions FROM parvac.history WHERE relid = '$table'::regclass ORDER BY run_id"
          . ' LIMIT 1' );
}

# Returns once the leader has dismissed its workers, and waits in an index by itself.
sub lose_workers {
    my ( $table, $function ) = @_;
    create_slow_table( $node, $table );
    my $position = log_position($node);
    my $vacuum   = start_held( $node, $table );
    cmp_ok( strike($function), '>=', 1, "$table: the watchdog finds a worker" );
    wait_until( $node, "SELECT workers = 0 FROM parvac.activity WHERE pid = $vacuum->{pid}" );
    wait_for_processes( $node, $vacuum->{pid}, 1, 'BufferPin' );
    like(
        log_since( $node, $position ),
        qr/WARNING:\ +vacuuming\ the\ indexes\ of\ "public[.]$table"\ serially/x,
        "$table: the leader says that it goes on alone"
    );
    return $vacuum;
}

for my $function (qw(pg_cancel_backend pg_terminate_backend)) {
    my $table = $function =~ s/pg_|_backend//gr;
    finish_held( $node, lose_workers( $table, $function ) );
    is( first_run( $table, 'outcome, workers_launched' ), 'completed|2', "$table: the same run ends" );
    sql( $node, "ALTER TABLE $table SET (autovacuum_enabled = off)" );
    indexes_are_sound( $node, $table, "$table: the indexes are sound" );
}

sql( $node, 'DELETE FROM cancel WHERE id % 3 = 1' );
await_autovacuums( $node, make_due( $node, 'cancel' ), 'cancel' );
is( last_run( $node, 'cancel', 'workers_launched' ), 2, 'the next vacuum has its workers again' );

# The pins are still there, so only these can end the vacuums.
for my $stopper (qw(leader ddl)) {
    for my $state (qw(parallel alone)) {
        my $table = "${stopper}_$state";
        my $vacuum;
        if ( $state eq 'alone' ) {
            $vacuum = lose_workers( $table, 'pg_cancel_backend' );
        }
        else {
            create_slow_table( $node, $table );
            $vacuum = start_held( $node, $table );
        }
        if ( $stopper eq 'leader' ) {
            sql( $node, "SELECT pg_cancel_backend($vacuum->{pid})" );
            wait_for_run( $node, $table );
        }
        sql( $node,
            "SET deadlock_timeout = '10ms'; ALTER TABLE $table SET (autovacuum_enabled = off)" );
        is( first_run( $table, 'outcome' ), 'canceled', "$table: the whole vacuum stops" );
        resume( $node, $vacuum );
    }
}

create_slow_table( $node, 'shown' );
sql( $node, 'ALTER INDEX shown_c1 RENAME TO "Shown, first"' );
my $vacuum = start_held( $node, 'shown' );
is( sql( $node, q{SELECT pid FROM pg_stat_activity WHERE query LIKE 'autovacuum:%shown%'} ),
    $vacuum->{pid}, 'only the leader has the text of an autovacuum' );
is( sql( $node, <<'SQL' ), 2, 'each worker names its index' );
SELECT count(*) FROM parvac.index_progress p JOIN pg_stat_activity a ON a.pid = p.worker_pid
WHERE query = format('parvac: index public.%s, for autovacuum', indexrelid::regclass)
SQL
finish_held( $node, $vacuum );

done_testing();
