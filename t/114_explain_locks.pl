# parvac.explain answers whatever locks are held or awaited, and takes none that others wait for.
# Versions: 15 18
use strict;
use warnings;

use ParvacTest qw(sql wait_until start_sql finish_sql);
use VacuumControl
  qw(start_controlled_node create_slow_table hold release start_held finish_held);
use Test::More;

my $node = start_controlled_node('explain_locks');
create_slow_table( $node, 'part' );
sql( $node, <<'SQL' );
ALTER TABLE part ADD note text;
CREATE INDEX ON part USING gin ((ARRAY[id]));
CREATE INDEX ON part USING brin ((id + 1));
CREATE TABLE parent (LIKE part) PARTITION BY RANGE (id);
ALTER TABLE parent ATTACH PARTITION part DEFAULT;
ALTER TABLE parent SET (autovacuum_parallel_workers = 1);
SQL
my $toast = sql( $node, q{SELECT reltoastrelid FROM pg_class WHERE relname = 'part'} );

# In a new session, which has nothing cached.
sub plans {
    return sql( $node, <<"SQL" );
SET lock_timeout = '1ms';
SELECT count(*), max(workers), max(bound_by) FROM parvac.explain('part');
SELECT count(*) FROM parvac.explain($toast);
SQL
}
my $plans = "5|1|autovacuum_parallel_workers\n1";
is( plans(), $plans, 'without locks' );

my $vacuum = start_held( $node, 'part', processes => 1, commands => ['VACUUM (PARALLEL 0) part'] );
my $ddl    = start_sql( $node, 'ALTER TABLE parent ADD extra int' );
wait_until( $node, 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted' );
is( plans(), $plans, 'while DDL is queued behind a vacuum' );
finish_held( $node, $vacuum );
finish_sql($ddl);

for my $command ( 'TRUNCATE parent', 'REINDEX TABLE part', 'DROP TABLE parent' ) {
    my $hold = hold( $node, $command );
    is( plans(), $plans, "before $command commits" );
    release( $node, $hold );
}

my $reader = hold( $node, q{SELECT * FROM parvac.explain('part')} );
is( ( finish_sql( start_sql( $node, q{SET lock_timeout = '1ms'}, 'DROP TABLE parent' ) ) )[1],
    q{}, 'a transaction that has called it is in the way of no DDL' );
release( $node, $reader );

done_testing();
