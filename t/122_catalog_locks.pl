# A vacuum waits for no lock on a catalog that a stock vacuum would not wait for.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest qw(finish_sql last_run major_version set_conf sql start_sql wait_until);
use Test::More;
use VacuumControl qw(
  create_slow_table hold hold_indexes leader_of make_due poll_is release
  start_controlled_node wait_for_processes wait_for_run
);

# An autovacuum worker that starts would deadlock with whoever locks several catalogs.
my $node = start_controlled_node( 'catalog_locks', 'autovacuum = off' );
sql( $node, <<'SQL' );
CREATE TABLE parent (id int PRIMARY KEY, body text) PARTITION BY LIST (id)
    WITH (parvac.cost_weight = 2);
CREATE TABLE part PARTITION OF parent DEFAULT;
CREATE INDEX ON parent (body);
CREATE TABLE bare (id int);
INSERT INTO parent SELECT id, id FROM generate_series(1, 100) id;
DELETE FROM parent;
SQL

# The session is past its start, which needs catalogs of its own, when the lock is taken. Its
# caches hold only what the warm-up has loaded.
sub errors_of_vacuum {
    my (%case) = @_;
    my $gate   = hold( $node, 'SELECT pg_advisory_xact_lock(1)' );
    my $job    = start_sql(
        $node, 'SET parvac.enabled = off', @{ $case{warm_up} // [] },
        "SET parvac.enabled = $case{enabled}", 'SELECT pg_advisory_lock_shared(1)',
        q{SET lock_timeout = '2s'}, $case{vacuum}
    );
    wait_until( $node, q{SELECT count(*) = 1 FROM pg_locks WHERE NOT granted} );

    # The holder opens the gate itself, and ends after the vacuum: nobody else may get in.
    my $holder = start_sql( $node, 'BEGIN', <<"SQL", 'ROLLBACK' );
DO \$\$
DECLARE
    gate int := (SELECT pid $gate->{session});
BEGIN
    $case{lock};
    PERFORM pg_cancel_backend(gate);
    PERFORM pg_advisory_lock(1);
END \$\$
SQL
    finish_sql( $gate->{job} );
    return join q{}, map { ( finish_sql($_) )[1] } $job, $holder;
}

for my $lock (
    'LOCK pg_seclabel', 'REINDEX INDEX pg_seclabel_object_index',
    'LOCK pg_inherits', 'REINDEX INDEX pg_inherits_relid_seqno_index',
    'LOCK pg_depend',   'REINDEX INDEX pg_depend_depender_index'
  )
{
    is( errors_of_vacuum( lock => $lock, enabled => 'on', vacuum => 'VACUUM part' ),
        q{}, "a partition and its TOAST table are vacuumed past $lock" );
}

# Any catalog that is not named here is locked, so one that parvac comes to need is found.
sub lock_all_but {
    my (@needed) = @_;
    my $needed   = join q{,}, @needed;
    return 'LOCK ' . sql( $node, <<"SQL" );
SELECT string_agg(relname, ', ') FROM pg_class
WHERE relkind = 'r' AND relnamespace = 'pg_catalog'::regnamespace AND relname <> ALL ('{$needed}')
SQL
}

my @always = qw(pg_class pg_database pg_namespace pg_authid pg_proc pg_type);
my @caches = qw(pg_attribute pg_index pg_am pg_opclass pg_amproc pg_constraint);

# The read stream of its scan asks for the tablespace's options.
push @caches, 'pg_tablespace' if major_version($node) >= 18;
for my $case (
    {
        label  => 'in a new session',
        lock   => lock_all_but( @always, @caches ),
        vacuum => 'VACUUM (PARALLEL 0) part'
    },
    {
        label   => 'in a session that has vacuumed the table before',
        lock    => lock_all_but(@always),
        warm_up => [ ('VACUUM bare') x 2 ],
        vacuum  => 'VACUUM bare'
    }
  )
{
    is( errors_of_vacuum( %{$case}, enabled => 'off' ), q{}, "stock needs few catalogs $case->{label}" );
    is( errors_of_vacuum( %{$case}, enabled => 'on' ),  q{}, 'and parvac no other' );
}

set_conf( $node, autovacuum => 'on' );
create_slow_table( $node, $_ ) for qw(unlocked locked);
sql( $node, "ALTER TABLE $_ SET (autovacuum_parallel_workers = 0)" ) for qw(unlocked locked);
make_due( $node, 'unlocked' );
wait_for_run( $node, 'unlocked' );
my $labels = hold( $node, 'LOCK pg_seclabel' );
sql( $node, 'ALTER TABLE locked SET (autovacuum_enabled = on, autovacuum_vacuum_threshold = 0)' );
wait_for_run( $node, 'locked' );
release( $node, $labels );
is( last_run( $node, 'unlocked', 'serial_reason' ), 'disabled', 'an autovacuum heeds an option' );
is( last_run( $node, 'locked', q{outcome, serial_reason IS DISTINCT FROM 'disabled'} ),
    'completed|t', 'but goes on with the defaults while it cannot read it' );

# Autovacuum gives a TOAST table its table's cost options. One is found by its name, one is not.
my %toast;
for my $owner (qw(named renamed)) {
    sql( $node, <<"SQL" );
CREATE TABLE $owner (body text) WITH (autovacuum_enabled = off);
ALTER TABLE $owner ALTER body SET STORAGE external;
INSERT INTO $owner SELECT repeat('x', 5000) FROM generate_series(1, 10);
DELETE FROM $owner;
SQL
    $toast{$owner} =
      sql( $node, "SELECT reltoastrelid::regclass FROM pg_class WHERE relname = '$owner'" );
}
my $pins = hold_indexes( $node, map { "${_}_index" } values %toast );
sql( $node, "SET allow_system_table_mods = on; ALTER TABLE $toast{renamed} RENAME TO pg_toast_1259" );
$toast{renamed} = 'pg_toast.pg_toast_1259';

my $dependencies = hold( $node, 'LOCK pg_depend' );
for my $owner ( sort keys %toast ) {
    make_due( $node, $owner, 'autovacuum_vacuum_cost_limit = 40', 'autovacuum_vacuum_cost_delay = 10' );
    my $pid = leader_of( $node, $toast{$owner} );
    wait_for_processes( $node, $pid, 1, 'BufferPin' );
    poll_is( $node, "SELECT round(cost_rate) FROM parvac.activity WHERE pid = $pid",
        4000, "with pg_depend locked, the TOAST table of $owner has its table's rate" );
}
is( sql( $node, <<'SQL' ), 0, 'and a running vacuum keeps no lock on the catalogs' );
SELECT count(*) FROM pg_locks JOIN parvac.activity USING (pid) WHERE pg_locks.relation < 16384
SQL
release( $node, $dependencies, $pins );

done_testing();
