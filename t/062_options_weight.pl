# A real autovacuum of a partition, and of a TOAST table, runs with the weight that it inherits.
# Versions: any
use strict;
use warnings;

use Test::More;
use ParvacTest qw(start_node sql set_conf wait_until);

# So slow that the vacuums outlast the test, and only tables that ask for it are ever due.
my $node = start_node(
    'main',
    'autovacuum_vacuum_cost_limit = 1',
    'autovacuum_vacuum_cost_delay = 100ms',
    'autovacuum_vacuum_threshold = 1000000',
    'autovacuum_vacuum_insert_threshold = -1',
    'autovacuum_analyze_threshold = 1000000'
);

# VACUUM FULL gives the table a new TOAST table.
sql( $node, <<'SQL' );
CREATE TABLE root (id int, body text) PARTITION BY LIST (id) WITH (parvac.cost_weight = 3);
CREATE TABLE branch PARTITION OF root DEFAULT PARTITION BY LIST (id)
    WITH (autovacuum_parallel_workers = 0);
CREATE TABLE leaf PARTITION OF branch DEFAULT WITH (autovacuum_vacuum_threshold = 0, fillfactor = 10);
CREATE TABLE plain (id int) WITH (autovacuum_vacuum_threshold = 0, fillfactor = 10);
CREATE TABLE wide (body text) WITH (toast.autovacuum_vacuum_threshold = 0, parvac.cost_weight = 6);
ALTER TABLE wide ALTER body SET STORAGE EXTERNAL;
VACUUM FULL wide;
INSERT INTO leaf SELECT generate_series(1, 50000);
INSERT INTO plain SELECT generate_series(1, 50000);
INSERT INTO wide SELECT repeat('x', 20000000);
DELETE FROM leaf;
DELETE FROM plain;
DELETE FROM wide;
SQL
set_conf( $node, autovacuum => 'on' );
wait_until( $node, 'SELECT count(*) = 3 FROM parvac.activity' );

# The budget is 10 units a second, and the weights add up to 10.
my %rate = split /[|\n]/, sql( $node, <<'SQL' );
SELECT relname, round(cost_rate::numeric, 2)
FROM parvac.activity JOIN pg_class ON relid IN (oid, reltoastrelid) AND relkind = 'r'
SQL
is( $rate{plain}, '1.00', 'a table without options has weight 1' );
is( $rate{leaf},  '3.00', q{a partition has its grandparent's weight} );
is( $rate{wide},  '6.00', q{a TOAST table has its table's weight} );

done_testing();
