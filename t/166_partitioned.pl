# The scheduler analyzes partitioned tables.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest    qw(poll set_conf sql);
use Queue         qw(row_is);
use Scheduler     qw(await_ticks start_scheduler_node);
use VacuumControl qw(hold log_since poll_is release);
use Test::More;

my $node = start_scheduler_node( 'partitioned', 'autovacuum_analyze_threshold = 100', 'autovacuum_analyze_scale_factor = 0' );

# Its three leaves, on two levels, have a naptime of a day.
sub create_tree {
    my ($name) = @_;
    return sql( $node, <<"SQL" );
CREATE TABLE $name (id int) PARTITION BY LIST ((id % 3)) WITH (parvac.naptime = 1);
CREATE TABLE ${name}_0 PARTITION OF $name FOR VALUES IN (0) WITH (parvac.naptime = '1d');
CREATE TABLE ${name}_mid PARTITION OF $name FOR VALUES IN (1, 2) PARTITION BY LIST ((id % 3));
CREATE TABLE ${name}_1 PARTITION OF ${name}_mid FOR VALUES IN (1) WITH (parvac.naptime = '1d');
CREATE TABLE ${name}_2 PARTITION OF ${name}_mid FOR VALUES IN (2) WITH (parvac.naptime = '1d')
SQL
}

sub insert {
    my ( $table, $rows ) = @_;
    return sql( $node, "INSERT INTO $table SELECT generate_series(1, $rows)" );
}

# Of the table, the level below, and all leaves together.
sub analyzes_are {
    my ( $name, $expected, $label ) = @_;
    return poll_is( $node, <<"SQL", $expected, $label );
SELECT pg_stat_get_autoanalyze_count('$name'::regclass), pg_stat_get_autoanalyze_count('${name}_mid'::regclass),
    sum(pg_stat_get_autoanalyze_count(oid)) FROM pg_class WHERE relname ~ '^${name}_[012]'
SQL
}

create_tree($_) for qw(events locked remote unscheduled by_hand);
sql( $node, <<'SQL' );
CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
CREATE FOREIGN TABLE remote_far PARTITION OF remote_mid DEFAULT SERVER nowhere;
ALTER TABLE unscheduled SET (parvac.scheduled = off)
SQL

insert( 'events', 99 );
await_ticks( $node, 2 );
analyzes_are( 'events', '0|0|0', 'not below the threshold' );
sql( $node, 'ANALYZE events_0, events_1, events_2' );
insert( 'events', 6 );
analyzes_are( 'events', '1|0|0', "above it, the parent alone, although its partitions' counts were reset" );
is( sql( $node, q{SELECT reltuples FROM pg_class WHERE relname = 'events'} ), 105, 'it has statistics' );
ok( poll( sub { log_since( $node, 0 ) =~ /LOG:  automatic analyze of table "postgres.public.events"/ } ), 'and a report' );
insert( 'events', 60 );
analyzes_are( 'events', '1|1|0', 'each level has its own count' );

set_conf( $node, autovacuum => 'off' );
insert( $_, 300 ) for qw(locked remote unscheduled by_hand);
row_is( $node, 'by_hand', 'reason', 'analyze', 'a parent waits in the queue' );
sql( $node, 'ANALYZE by_hand' );
row_is( $node, 'by_hand', 'reason', q{}, 'until anybody analyzes it' );
my $locker = hold( $node, 'LOCK locked_2' );
set_conf( $node, autovacuum => undef, 'parvac.scheduler_workers' => 1 );
await_ticks( $node, 3 );
analyzes_are( 'locked', '0|0|0', 'a locked partition keeps no lane waiting' );
analyzes_are( $_, '0|0|0', "$_ is left alone" ) for qw(remote unscheduled);
row_is( $node, 'unscheduled', 'reason, state', 'analyze|disabled', 'but shows in the queue' );
release( $node, $locker );
analyzes_are( 'locked', '1|1|0', 'after the lock, it is analyzed' );
poll_is( $node, q{SELECT count(*) FROM pg_locks WHERE relation = 'locked_2'::regclass}, 0, 'and unlocked' );
unlike( log_since( $node, 0 ), qr/has no handler/, 'the foreign partition was never read' );

done_testing();
