# The documented ways to copy and to remove table options work, in a huge or read-only database too.
# Versions: any
use strict;
use warnings;

use File::Basename          qw(dirname);
use IPC::Run                ();
use ParvacTest              qw(sql start_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node(
    'reset',
    'max_locks_per_transaction = 10',
    'max_connections = 5',
    'max_worker_processes = 2',
    'autovacuum_max_workers = 1'
);

# More than the lock table is made for. It can grow into spare memory, so the locks are counted too.
my $tables = 500;
sql( $node, <<"SQL" );
DO \$\$ BEGIN
    FOR i IN 1 .. $tables LOOP
        EXECUTE format('CREATE TABLE t%s () WITH (parvac.cost_weight = 2)', i);
        IF i % 50 = 0 THEN COMMIT; END IF;
    END LOOP;
END \$\$
SQL
is(
    sql( $node, <<'SQL' ),
BEGIN;
SELECT count(*) FROM parvac.reset_table_options() WHERE cost_weight = 2;
SELECT count(*) < 10 FROM pg_locks WHERE pid = pg_backend_pid();
COMMIT;
SELECT count(*) FROM parvac.table_options;
SQL
    "$tables\nt\n0", 'reset_table_options() takes a few locks, however many tables have options'
);

sql( $node, 'CREATE TABLE wide (body text) WITH (parvac.cost_weight = 2, toast.autovacuum_enabled = off)' );
is(
    sql( $node, <<'SQL' ),
ALTER TABLE wide
    RESET (toast.autovacuum_parallel_workers, toast.cost_weight, toast.autovacuum_enabled);
SELECT cost_weight, (SELECT reloptions FROM pg_class WHERE oid = c.reltoastrelid)
FROM parvac.table_options JOIN pg_class c ON oid = relation;
SQL
    '2|', q{RESET ignores a "toast." form of parvac's options, as the server ignores unknown names}
);

my $docs = dirname(__FILE__) . '/../docs';
my ($copy_options) = slurp_file("$docs/table-options.md") =~ /^```sql\n(SELECT format.*?)^```/ms;
is(
    $node->safe_psql( 'postgres', <<"SQL" ),
CREATE TABLE orders () WITH (autovacuum_parallel_workers = 1, parvac.cost_weight = 3);
CREATE TABLE orders_new (LIKE orders INCLUDING ALL);
$copy_options
DROP TABLE orders;
ALTER TABLE orders_new RENAME TO orders;
SELECT relation, autovacuum_parallel_workers, cost_weight FROM parvac.table_options WHERE relation = 'orders'::regclass;
SQL
    'orders|1|3', 'the documented statement carries the options through a table swap'
);

my ($clear_databases) = slurp_file("$docs/removing.md") =~ /^```sh\n(.*?)^```/ms;

sub clear_databases {
    local @ENV{qw(PGHOST PGPORT)} = ( $node->host, $node->port );
    my $succeeded = IPC::Run::run( [ 'bash', '-e', '-o', 'pipefail', '-c', $clear_databases ], '>&', \my $output );
    return ( $succeeded, $output );
}

sql( $node, 'CREATE DATABASE archive' );
$node->safe_psql( 'archive', <<'SQL' );
CREATE TABLE kept () WITH (parvac.cost_weight = 2);
ALTER DATABASE archive SET default_transaction_read_only = on;
SQL
sql( $node, 'CREATE VIEW in_the_way AS TABLE parvac.status' );

my ( $succeeded, $output ) = clear_databases();
ok( !$succeeded, 'the documented removal fails if a view depends on parvac' );
like( $output, qr/Clearing database postgres\n(?:(?!Clearing).)*in_the_way/s, 'and names the database and the view' );
is( $node->safe_psql( 'archive', 'SELECT count(*) FROM pg_seclabel; SHOW default_transaction_read_only' ),
    "0\non", 'but clears the others, also one that is read-only by default' );

sql( $node, 'DROP VIEW in_the_way' );
( $succeeded, $output ) = clear_databases();
ok( $succeeded, 'without that view it succeeds' ) or diag $output;

done_testing();
