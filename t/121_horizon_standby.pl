# A standby's feedback is a holder on the primary: through its slot, or else its WAL sender.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest qw(major_version set_conf sql start_node);
use PostgreSQL::Test::Cluster;
use Test::More;
use VacuumControl qw(hold poll_is release);

my $primary = start_node( 'primary', 'wal_level = replica', 'max_wal_senders = 4',
    'hot_standby_feedback = on', 'wal_receiver_status_interval = 1s',
    'wal_retrieve_retry_interval = 50ms' );
sql( $primary, 'CREATE TABLE t (id int)' );
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup( $primary, 'base', has_streaming => 1 );
$standby->start;

my $holders = q{FROM parvac.horizon WHERE kind IN ('standby feedback', 'replication slot')};
my $columns = 'kind, datname, pid = (SELECT pid FROM pg_stat_replication), name, xid_age,'
  . ' catalogs_only, remedy IS NULL';

my $query = hold( $standby, 'SELECT 1' );
sql( $primary, 'INSERT INTO t VALUES (1);' x 3 );
poll_is(
    $primary,
    "SELECT $columns $holders",
    'standby feedback||t|standby|3|f|t',
    'without a slot, the WAL sender holds every database back'
);
is( sql( $standby, 'SELECT count(*) FROM parvac.horizon' ), 0, 'on the standby the view is empty' );

sql( $primary, q{SELECT pg_create_physical_replication_slot('far')} );
set_conf( $standby, primary_slot_name => 'far' );
poll_is(
    $primary,
    "SELECT $columns $holders",
    'replication slot||t|far|3|f|t',
    'with one, only the slot does, and it cannot be dropped while in use'
);

set_conf( $standby, hot_standby_feedback => 'off' );
poll_is( $primary, "SELECT count(*) $holders", 0, 'turning feedback off releases it' );
set_conf( $standby, hot_standby_feedback => 'on' );
poll_is( $primary, "SELECT xid_age $holders", 3, 'until it is turned on again' );

release( $standby, $query );
$standby->stop;
poll_is(
    $primary,
    "SELECT kind, pid, since IS NOT NULL $holders",
    'replication slot||' . ( major_version($primary) >= 17 ? 't' : 'f' ),
    'the slot of a stopped standby still holds'
);
sql( $primary, sql( $primary, "SELECT remedy $holders" ) );
is( sql( $primary, "SELECT count(*) $holders" ), 0, 'and its remedy releases it' );

# The server keeps an invalidated slot's XIDs, but no longer heeds them.
sql( $primary, q{SELECT pg_create_physical_replication_slot('far')} );
$standby->start;
poll_is( $primary, "SELECT name $holders", 'far', 'a new slot holds again' );
$standby->stop;
set_conf( $primary, max_slot_wal_keep_size => 0 );
sql( $primary, 'INSERT INTO t VALUES (1); SELECT pg_switch_wal(); CHECKPOINT;' x 2 );
is( sql( $primary, "SELECT wal_status, (SELECT count(*) $holders) FROM pg_replication_slots" ),
    'lost|0', 'but not once it is invalidated' );

done_testing();
