# A vacuum of the scheduler's cannot be told from autovacuum's. The same tables go to a server where
# only one of the two comes, and all that a user can see is compared.
use strict;
use warnings;

use ParvacTest    qw(set_conf sql wait_until);
use Scheduler     qw(start_crawling start_scheduler_node);
use VacuumControl qw(log_since);
use Test::More;

my $DUE = 'autovacuum_vacuum_threshold = 0, autovacuum_vacuum_scale_factor = 0';
my %options_of = (
    plain      => 'autovacuum_analyze_threshold = 0',
    frozen     => 'autovacuum_freeze_min_age = 0, autovacuum_freeze_table_age = 0',
    long       => 'vacuum_truncate = off',
    unindexed  => 'vacuum_index_cleanup = off',
    unlogged   => 'log_autovacuum_min_duration = 3600000',
    throttled  => 'autovacuum_vacuum_cost_limit = 7, autovacuum_vacuum_cost_delay = 1',
    toast_only => 'toast.vacuum_truncate = off, toast.autovacuum_freeze_min_age = 0,'
      . ' toast.autovacuum_vacuum_threshold = 0, toast.log_autovacuum_min_duration = 3600000',
);
my $tables = <<'SQL';
WITH mine AS (SELECT oid, relname, reltoastrelid FROM pg_class WHERE relnamespace = 'app'::regnamespace AND relkind = 'r')
SELECT oid AS relid, relname::text AS name FROM mine UNION ALL SELECT reltoastrelid, relname || ' toast' FROM mine
SQL

sub outcome_with {
    my ( $starter, @conf ) = @_;
    my $node = start_scheduler_node( $starter, 'autovacuum = off', q{log_line_prefix = ''}, @conf );
    sql( $node, <<'SQL' );
CREATE ROLE owner; CREATE SCHEMA app AUTHORIZATION owner;
CREATE FUNCTION app.spy(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
    IF id = 1 AND current_setting('application_name') = '' THEN
        RAISE LOG 'spy: % % %', current_user, session_user, (
            SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings
            WHERE name ~ '^(search_path|zero_damaged|synchronous_commit|stats_fetch)|_isolation|^(lock|statement|idle_in.*)_timeout');
    END IF;
    RETURN id;
END $$
SQL
    for my $table ( sort keys %options_of ) {
        sql( $node, <<"SQL" );
SET application_name = loader;
SET ROLE owner;
CREATE TABLE app.$table (id int PRIMARY KEY, body text) WITH ($DUE, $options_of{$table}, parvac.naptime = 1);
ALTER TABLE app.$table ALTER body SET STORAGE EXTERNAL;
CREATE INDEX ON app.$table (app.spy(id));
INSERT INTO app.$table SELECT id, CASE WHEN id % 100 = 0 THEN repeat('x', 9000) END FROM generate_series(1, 2000) id;
DELETE FROM app.$table WHERE id > 1000
SQL
    }
    sql( $node, <<'SQL' );
ALTER DATABASE postgres SET search_path = app, public;
ALTER DATABASE postgres SET lock_timeout = '1h';
ALTER DATABASE postgres SET statement_timeout = '1h';
ALTER DATABASE postgres SET idle_in_transaction_session_timeout = '1h';
ALTER DATABASE postgres SET zero_damaged_pages = on;
ALTER DATABASE postgres SET default_transaction_isolation = 'repeatable read'
SQL

    set_conf( $node, autovacuum => 'on' );
    wait_until( $node, <<"SQL" );
SELECT bool_and(autovacuum_count > 0 AND (name <> 'plain' OR autoanalyze_count > 0))
FROM ($tables) t JOIN pg_stat_all_tables USING (relid)
SQL
    wait_until( $node, q{SELECT count(*) = 0 FROM pg_stat_activity WHERE query ~ '^autovacuum:'} );
    is( sql( $node, "SELECT DISTINCT started_by, is_autovacuum FROM ($tables) t JOIN parvac.history USING (relid)" ),
        "$starter|t", "$starter has started them all" );

    my $log = log_since( $node, 0 );
    return $node,
      {
        tables => sql( $node, <<"SQL" ),
SELECT name, vacuum_count, autovacuum_count, analyze_count, autoanalyze_count, n_dead_tup, relpages,
    age(relfrozenxid) < 3, index_passes, delay_ms > 0
FROM ($tables) t JOIN pg_stat_all_tables USING (relid) JOIN pg_class ON oid = relid
    JOIN parvac.history USING (relid) ORDER BY name
SQL
        reports => [ sort map { s/\d+/N/gr } $log =~ /^LOG:  (automatic .*)/mg ],
        spied   => [ sort $log =~ /^LOG:  spy: (.*)/mg ],
      };
}

my ( undef, $stock ) =
  outcome_with( 'autovacuum', 'parvac.scheduler_workers = 0', 'autovacuum_naptime = 1s' );
my ( $node, $scheduled ) = outcome_with('scheduler');

is( $scheduled->{tables}, $stock->{tables}, 'the counters, and what each option does' );
like( $stock->{tables}, qr/^throttled[|].*[|]t$/m, 'of which the cost options make for sleep' );
is_deeply( $scheduled->{reports}, $stock->{reports}, 'the log reports' );
is( scalar @{ $stock->{reports} }, 12, 'which a table can turn off' );
is_deeply( $scheduled->{spied}, $stock->{spied}, 'what an index expression sees' );
like( $stock->{spied}[0], qr/^owner .* lock_timeout=0 /, 'which is not what the database has set' );

sql( $node, 'ALTER DATABASE postgres RESET ALL' );
my $pid = start_crawling( $node, 'crawling' );
is(
    sql( $node, "SELECT backend_type, query FROM pg_stat_activity WHERE pid = $pid" ),
    'autovacuum worker|autovacuum: VACUUM public.crawling', 'its row in pg_stat_activity'
);

done_testing();
