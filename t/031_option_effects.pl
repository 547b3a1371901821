# autovacuum_parallel_workers and parvac.cost_weight change what autovacuum does, also for
# partitions and TOAST tables, which inherit them.
# Versions: any
use strict;
use warnings;

use Test::More;

use ParvacTest qw(sql wait_until set_conf last_run);
use VacuumControl qw(start_scenario_node create_paced_table add_dead_rows make_due autovacuum);

my $node = start_scenario_node( 'option_effects', 'parvac.autovacuum_max_parallel_workers = 3' );

create_paced_table( $node, $_, 5 ) for qw(unset serial one capped inheriting overriding);
sql( $node, <<'SQL' );
ALTER TABLE serial SET (autovacuum_parallel_workers = 0);
ALTER TABLE one SET (autovacuum_parallel_workers = 1);
ALTER TABLE capped SET (autovacuum_parallel_workers = 100);

CREATE TABLE root (id int) PARTITION BY RANGE (id) WITH (autovacuum_parallel_workers = 2);
CREATE TABLE branch PARTITION OF root DEFAULT PARTITION BY RANGE (id);
ALTER TABLE branch ATTACH PARTITION inheriting DEFAULT;
ALTER TABLE root ATTACH PARTITION overriding FOR VALUES FROM (1) TO (2);
ALTER TABLE overriding SET (autovacuum_parallel_workers = 1);
SQL
autovacuum( $node, qw(unset serial one capped inheriting overriding) );

sub workers_of {
    my ($table) = @_;
    return last_run( $node, $table, 'workers_launched, serial_reason' );
}

is( workers_of('unset'),      '3|',         'without the option, parvac decides' );
is( workers_of('serial'),     '0|disabled', '0 makes autovacuum serial' );
is( workers_of('one'),        '1|',         '1 gives one worker' );
is( workers_of('capped'),     '3|',         'the setting caps the option' );
is( workers_of('inheriting'), '2|',         'a partition inherits from two levels up' );
is( workers_of('overriding'), '1|',         q{a partition's own value comes first} );

add_dead_rows( $node, 'serial' );
sql( $node, 'VACUUM (PARALLEL 2) serial' );
is( workers_of('serial'), '2|', 'a manual VACUUM ignores the option' );

# Three vacuums that outlast the test. Each row of "toasted" fills a third of a TOAST page.
sql( $node, <<'SQL' );
CREATE TABLE plain (id int) WITH (fillfactor = 10);
CREATE TABLE parent (id int) PARTITION BY RANGE (id) WITH (parvac.cost_weight = 3);
CREATE TABLE child PARTITION OF parent DEFAULT WITH (fillfactor = 10);
CREATE TABLE toasted (body text) WITH (parvac.cost_weight = 4);
ALTER TABLE toasted ALTER body SET STORAGE EXTERNAL;
INSERT INTO plain SELECT generate_series(1, 20000);
INSERT INTO child SELECT generate_series(1, 20000);
INSERT INTO toasted SELECT repeat('x', 2700) FROM generate_series(1, 3000);
DELETE FROM plain;
DELETE FROM child;
DELETE FROM toasted;
CHECKPOINT;
SQL
my $toast = sql( $node, q{SELECT reltoastrelid FROM pg_class WHERE relname = 'toasted'} );

set_conf( $node, autovacuum_vacuum_cost_limit => 80, autovacuum_vacuum_cost_delay => '100ms' );
make_due( $node, [qw(plain child)] );
sql( $node,
        'ALTER TABLE toasted SET (toast.autovacuum_vacuum_threshold = 0,'
      . ' toast.autovacuum_vacuum_scale_factor = 0)' );
wait_until( $node, 'SELECT count(*) = 3 FROM parvac.activity WHERE cost_spent > 0' );

# A column of parvac.activity for plain, child and the TOAST table, read at one moment.
sub sample {
    my ($column) = @_;
    return split /\n/,
      sql( $node,
            "SELECT $column FROM parvac.activity ORDER BY"
          . " array_position(ARRAY['plain'::regclass, 'child'::regclass, $toast]::oid[], relid)" );
}

is_deeply(
    [ sample('round(cost_rate)') ],
    [ 100, 300, 400 ],
    '800 units a second are shared 1 : 3 : 4 by a table, a partition and a TOAST table'
);

my @before = sample('cost_spent');
wait_until( $node,
    "SELECT cost_spent >= $before[0] + 600 FROM parvac.activity WHERE relid = 'plain'::regclass" );
my @after = sample('cost_spent');
my ( $plain, $child, $toasted ) = map { $after[$_] - $before[$_] } 0 .. 2;
note "spent: $plain, $child, $toasted";
cmp_ok( $child,   '>', 1.8 * $plain, 'the partition spends more for its weight' );
cmp_ok( $toasted, '>', 2.4 * $plain, 'the TOAST table spends more for its weight' );

done_testing();
