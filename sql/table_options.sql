-- Setting and resetting table options, in every spelling that the server takes for its own.
CREATE VIEW options AS
    SELECT relation, autovacuum_parallel_workers AS workers, cost_weight AS weight, reloptions
    FROM parvac.table_options JOIN pg_class ON oid = relation
    ORDER BY relation::text;

-- Each option is set and reset on its own, and none reaches pg_class.
CREATE TABLE t (id int, note text);
ALTER TABLE t SET (autovacuum_parallel_workers = 2);
TABLE options;
ALTER TABLE t SET (parvac.cost_weight = 0.1, fillfactor = 80, toast.autovacuum_enabled = off);
TABLE options;
SELECT reloptions FROM pg_class WHERE oid = (SELECT reltoastrelid FROM pg_class WHERE relname = 't');
SELECT label FROM pg_seclabel WHERE objoid = 't'::regclass;
ALTER TABLE t RESET (autovacuum_parallel_workers, fillfactor);
TABLE options;
ALTER TABLE t RESET (parvac.cost_weight, parvac.cost_weight, parvac.unknown);
SELECT count(*) FROM pg_seclabel;

-- Spellings of names and values.
CREATE FUNCTION try(list text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    ALTER TABLE t RESET (autovacuum_parallel_workers, parvac.cost_weight);
    EXECUTE format('ALTER TABLE t SET (%s)', list);
    RETURN (SELECT label FROM pg_seclabel WHERE objoid = 't'::regclass);
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN concat_ws(' ', SQLSTATE, SQLERRM, nullif(detail, ''));
END $$;
\pset format unaligned
\pset tuples_only on
SELECT list, try(list) FROM unnest(ARRAY[
    'AUTOVACUUM_Parallel_Workers = 1, PARVAC.Cost_Weight = 3',
    '"autovacuum_parallel_workers" = 1, "parvac"."cost_weight" = 3',
    '"parvac.cost_weight" = 3',
    '"Autovacuum_parallel_workers" = 1']) list;
SELECT value, try('autovacuum_parallel_workers = ' || value) FROM unnest(ARRAY[
    '-1', '0', '+2', '''2''', '"2"', ''' 2 ''', '''0x2''', '''02''', '2.0', '1.6', '2e0',
    '-2', '1025', '99999999999', 'two', 'on', 'NULL', '''''', '''2kB''', '''NaN''']) value;
SELECT value, try('parvac.cost_weight = ' || value) FROM unnest(ARRAY[
    '0.01', '100', '.5', '''2.5''', '"2.5"', '25e-1', '''0x10''', '0.30000000000000004',
    '0', '0.009', '100.001', '-1', '1e999', '''Infinity''', '''NaN''', '''2,5''']) value;
\pset format aligned
\pset tuples_only off

-- A statement that fails changes nothing.
ALTER TABLE t SET (autovacuum_parallel_workers = 1, parvac.cost_weight = 5);
ALTER TABLE t SET (parvac.cost_weight = 7, autovacuum_parallel_workers = 2000);
ALTER TABLE t SET (parvac.cost_weight = 7, fillfactor = 1);
ALTER TABLE t SET (parvac.cost_weight = 7), DROP COLUMN missing;
ALTER TABLE t SET (parvac.cost_weight = 7, parvac.cost_weight = 8);
ALTER TABLE t SET (autovacuum_parallel_workers);
ALTER TABLE t SET (parvac.autovacuum_parallel_workers = 2);
ALTER TABLE t SET (toast.autovacuum_parallel_workers = 2);
ALTER TABLE t RESET (toast.cost_weight, toast.autovacuum_parallel_workers);
ALTER TABLE t RESET (parvac.cost_weight = 5);
BEGIN READ ONLY;
ALTER TABLE t SET (parvac.cost_weight = 7);
ROLLBACK;
TABLE options;

-- Subcommands apply in order, among others.
ALTER TABLE t SET (parvac.cost_weight = 7), ADD COLUMN extra int, SET (parvac.cost_weight = 8),
    SET (autovacuum_parallel_workers = 2), RESET (autovacuum_parallel_workers),
    ALTER id TYPE bigint, SET (fillfactor = 70);
TABLE options;
SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0;
ALTER TABLE IF EXISTS ONLY public.t RESET (parvac.cost_weight), SET (parvac.cost_weight = 9);
ALTER TABLE IF EXISTS missing SET (parvac.cost_weight = 2);
ALTER TABLE missing SET (parvac.cost_weight = 2);
TABLE options;

-- Options follow the table through rollbacks, rewrites and renames, and go with it.
BEGIN;
ALTER TABLE t SET (autovacuum_parallel_workers = 2);
SAVEPOINT before_reset;
ALTER TABLE t RESET (autovacuum_parallel_workers, parvac.cost_weight);
ROLLBACK TO before_reset;
TABLE options;
ROLLBACK;
VACUUM FULL t;
TRUNCATE t;
CREATE SCHEMA "Other Schema";
ALTER TABLE t SET SCHEMA "Other Schema";
ALTER TABLE "Other Schema".t RENAME TO "it's ""new""";
ALTER TABLE "Other Schema"."it's ""new""" SET (autovacuum_parallel_workers = 0);
TABLE options;
DROP SCHEMA "Other Schema" CASCADE;
SELECT count(*) FROM pg_seclabel;

-- Every statement that creates a table.
CREATE TABLE plain (id serial PRIMARY KEY, note text)
    WITH (fillfactor = 90, autovacuum_parallel_workers = 0, parvac.cost_weight = 1);
CREATE TABLE as_select WITH (parvac.cost_weight = 2) AS SELECT 1 AS id;
CREATE UNLOGGED TABLE no_data WITH (parvac.cost_weight = 3) AS SELECT 1 AS id WITH NO DATA;
PREPARE one AS SELECT 1 AS id;
CREATE TABLE as_execute WITH (parvac.cost_weight = 4) AS EXECUTE one;
CREATE MATERIALIZED VIEW materialized WITH (parvac.cost_weight = 5) AS SELECT 1 AS id;
ALTER MATERIALIZED VIEW materialized SET (autovacuum_parallel_workers = 1);
REFRESH MATERIALIZED VIEW materialized;
CREATE TABLE parent (id int) PARTITION BY LIST (id) WITH (parvac.cost_weight = 6);
ALTER TABLE parent SET (autovacuum_parallel_workers = 1);
CREATE TABLE child PARTITION OF parent DEFAULT WITH (parvac.cost_weight = 7);
CREATE SCHEMA nested
    CREATE TABLE first (id int) WITH (parvac.cost_weight = 8)
    CREATE TABLE second (id int);
DO $$ BEGIN
    EXECUTE 'EXPLAIN ANALYZE CREATE TABLE explained WITH (parvac.cost_weight = 9) AS SELECT 1';
    EXECUTE 'EXPLAIN ANALYZE CREATE MATERIALIZED VIEW explained_view
        WITH (parvac.cost_weight = 10) AS SELECT 1';
END $$;
-- None of these gets or changes an option.
EXPLAIN (COSTS OFF) CREATE TABLE not_run WITH (parvac.cost_weight = 50) AS SELECT 1;
SELECT 1 AS id INTO not_run;
CREATE TABLE failed WITH (parvac.cost_weight = 50) AS SELECT 1 / 0;
CREATE TABLE failed (id int) WITH (parvac.cost_weight = 500);
CREATE TABLE failed (LIKE plain INCLUDING ALL);
CREATE TABLE IF NOT EXISTS plain (id int) WITH (parvac.cost_weight = 50);
CREATE TABLE IF NOT EXISTS not_run WITH (parvac.cost_weight = 50) AS SELECT 1;
CREATE MATERIALIZED VIEW IF NOT EXISTS materialized WITH (parvac.cost_weight = 50) AS SELECT 1;
TABLE options;
SELECT count(*) FROM parvac.reset_table_options();

-- A temporary table that hides a permanent one.
CREATE TEMP TABLE twin (id int) WITH (parvac.cost_weight = 2);
CREATE TABLE twin (id int) WITH (parvac.cost_weight = 3);
ALTER TABLE twin SET (autovacuum_parallel_workers = 1);
TABLE options;
DROP TABLE pg_temp.twin, public.twin;

-- A cached statement keeps its options for the next call.
CREATE FUNCTION cached() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE cached_plain (id int) WITH (parvac.cost_weight = 2);
    CREATE TABLE cached_as WITH (parvac.cost_weight = 3) AS SELECT 1;
    ALTER TABLE cached_as SET (autovacuum_parallel_workers = 1);
    RETURN QUERY SELECT options::text FROM options;
    DROP TABLE cached_plain, cached_as;
END $$;
SELECT * FROM cached();
SELECT * FROM cached();

-- Other kinds of relation have no options.
CREATE FOREIGN DATA WRAPPER wrapper;
CREATE SERVER remote FOREIGN DATA WRAPPER wrapper;
CREATE FOREIGN TABLE far (id int) SERVER remote;
ALTER FOREIGN TABLE far SET (parvac.cost_weight = 2);
ALTER VIEW options SET (parvac.cost_weight = 2);
ALTER VIEW options RESET (parvac.cost_weight);
ALTER INDEX plain_pkey SET (autovacuum_parallel_workers = 2);
ALTER TABLE plain_id_seq SET (autovacuum_parallel_workers = 2);
ALTER MATERIALIZED VIEW plain SET (parvac.cost_weight = 2);
ALTER TABLE pg_class SET (parvac.cost_weight = 2);
CREATE INDEX ON plain (id) WITH (autovacuum_parallel_workers = 2);
CREATE VIEW v WITH (autovacuum_parallel_workers = 2) AS SELECT 1;
TABLE options;

SET client_min_messages = warning;
DROP FOREIGN DATA WRAPPER wrapper CASCADE;
DROP SCHEMA nested CASCADE;
DROP FUNCTION try, cached;
DROP VIEW options;
DROP MATERIALIZED VIEW materialized, explained_view;
DROP TABLE plain, as_select, no_data, as_execute, parent, explained, not_run, failed;

-- The scheduler's options, as people write them.
CREATE TABLE timed (id int) WITH (PARVAC.Naptime = '2 min', parvac.scheduled = 'OFF');
CREATE VIEW timing AS SELECT naptime, scheduled, label
    FROM parvac.table_options JOIN pg_seclabel ON objoid = relation WHERE relation = 'timed'::regclass;
TABLE timing;
ALTER TABLE timed SET (parvac.naptime = 90, parvac.scheduled);
TABLE timing;
ALTER TABLE timed SET (parvac.naptime = '1500ms'), RESET (parvac.scheduled);
TABLE timing;
SECURITY LABEL FOR parvac ON TABLE timed IS ' parvac.naptime = 1d ,parvac.scheduled=no';
TABLE timing;
\set VERBOSITY default
ALTER TABLE timed SET (parvac.naptime = '999ms');
ALTER TABLE timed SET (parvac.naptime = '25h');
ALTER TABLE timed SET (parvac.naptime = '2 Seconds');
ALTER TABLE timed SET (parvac.scheduled = maybe);
ALTER TABLE timed SET (toast.naptime = 1);
DROP VIEW timing;
DROP TABLE timed;
