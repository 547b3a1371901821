\echo Use "ALTER EXTENSION parvac UPDATE TO '1.1'" to load this file. \quit

CREATE FUNCTION parvac.read_horizon(
    OUT kind text, OUT datname text, OUT pid integer, OUT name text, OUT xid_age integer,
    OUT since timestamptz, OUT catalogs_only boolean, OUT remedy text, OUT caution text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'parvac_horizon' LANGUAGE C;

CREATE VIEW parvac.horizon AS SELECT * FROM parvac.read_horizon();
REVOKE ALL ON FUNCTION parvac.read_horizon FROM PUBLIC;
GRANT EXECUTE ON FUNCTION parvac.read_horizon TO pg_read_all_stats;
GRANT SELECT ON parvac.horizon TO pg_read_all_stats;

CREATE FUNCTION parvac.read_queue(
    OUT "position" integer, OUT datname text, OUT relid oid, OUT relation text, OUT part_of text,
    OUT reason text, OUT state text, OUT detail text, OUT score float8, OUT due_since timestamptz,
    OUT expected_ms float8, OUT dead_rows bigint, OUT xid_age integer, OUT mxid_age integer,
    OUT failsafe_in interval)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'parvac_queue' LANGUAGE C;

CREATE VIEW parvac.queue AS SELECT * FROM parvac.read_queue();

REVOKE ALL ON FUNCTION parvac.read_queue FROM PUBLIC;
GRANT EXECUTE ON FUNCTION parvac.read_queue TO pg_read_all_stats;
GRANT SELECT ON parvac.queue TO pg_read_all_stats;

-- A function cannot gain columns, and a new one would not have the privileges that users have
-- granted or revoked on the old. So these are open to all, and ask whether the user may execute
-- the function of the same name without _1_1.

CREATE FUNCTION parvac.read_activity_1_1(
    OUT run_id bigint, OUT pid integer, OUT datname text, OUT relid oid, OUT relation text,
    OUT is_autovacuum boolean, OUT started_at timestamptz, OUT workers integer,
    OUT cost_rate float8, OUT cost_spent bigint, OUT delay_ms float8,
    OUT started_by text, OUT reason text, OUT part_of text, OUT at_risk boolean, OUT phase text,
    OUT fraction_done float8, OUT expected_end timestamptz, OUT blocked_pids integer[])
RETURNS SETOF record AS 'MODULE_PATHNAME', 'parvac_activity_1_1' LANGUAGE C;

CREATE FUNCTION parvac.read_history_1_1(
    OUT run_id bigint, OUT datname text, OUT relid oid, OUT relation text,
    OUT is_autovacuum boolean, OUT started_at timestamptz, OUT elapsed_ms float8,
    OUT outcome text, OUT index_passes integer, OUT workers_planned integer,
    OUT workers_launched integer, OUT serial_reason text, OUT cost_spent bigint,
    OUT delay_ms float8, OUT limited_by text,
    OUT started_by text, OUT reason text, OUT part_of text, OUT waited_ms float8,
    OUT wal_bytes bigint, OUT rows_removed bigint, OUT rows_left bigint)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'parvac_history_1_1' LANGUAGE C;

CREATE FUNCTION parvac.read_totals_1_1(
    OUT is_autovacuum boolean, OUT vacuums bigint, OUT failures bigint,
    OUT workers_planned bigint, OUT workers_launched bigint, OUT cost_spent bigint,
    OUT delay_ms float8, OUT put_off bigint)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'parvac_totals_1_1' LANGUAGE C;

CREATE FUNCTION parvac.read_table_options_1_1(
    OUT relation regclass, OUT autovacuum_parallel_workers integer, OUT cost_weight float8,
    OUT naptime interval, OUT scheduled boolean)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'parvac_table_options_1_1' LANGUAGE C;

-- The default privileges may have been changed.
GRANT EXECUTE ON FUNCTION
    parvac.read_activity_1_1, parvac.read_history_1_1, parvac.read_totals_1_1,
    parvac.read_table_options_1_1
TO PUBLIC;

CREATE OR REPLACE VIEW parvac.activity AS SELECT * FROM parvac.read_activity_1_1();
CREATE OR REPLACE VIEW parvac.history AS SELECT * FROM parvac.read_history_1_1();
CREATE OR REPLACE VIEW parvac.totals AS SELECT * FROM parvac.read_totals_1_1();
CREATE OR REPLACE VIEW parvac.table_options AS SELECT * FROM parvac.read_table_options_1_1();

CREATE FUNCTION parvac.read_tables(
    OUT datname text, OUT relid oid, OUT relation text, OUT part_of text, OUT vacuums bigint,
    OUT put_off bigint, OUT cost_spent bigint, OUT elapsed_ms float8, OUT wal_bytes bigint,
    OUT rows_removed bigint, OUT last_outcome text, OUT unfinished_in_a_row integer)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'parvac_tables' LANGUAGE C;

CREATE FUNCTION parvac.read_analyze_activity(
    OUT pid integer, OUT datname text, OUT relid oid, OUT relation text, OUT started_by text,
    OUT cost_rate float8, OUT cost_spent bigint, OUT blocked_pids integer[], OUT part_of text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'parvac_analyze_activity' LANGUAGE C;

CREATE VIEW parvac.tables AS SELECT * FROM parvac.read_tables();
CREATE VIEW parvac.analyze_activity AS SELECT * FROM parvac.read_analyze_activity();

REVOKE ALL ON FUNCTION parvac.read_tables, parvac.read_analyze_activity FROM PUBLIC;
GRANT EXECUTE ON FUNCTION parvac.read_tables, parvac.read_analyze_activity TO pg_read_all_stats;
GRANT SELECT ON parvac.tables, parvac.analyze_activity TO pg_read_all_stats;

CREATE FUNCTION parvac.read_pace(
    OUT configured_rate float8, OUT boost float8, OUT cost_rate float8, OUT limited_by text,
    OUT wal_rate float8, OUT replica_lag interval)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'parvac_pace' LANGUAGE C ROWS 1;

CREATE VIEW parvac.pace AS SELECT * FROM parvac.read_pace();

REVOKE ALL ON FUNCTION parvac.read_pace FROM PUBLIC;
GRANT EXECUTE ON FUNCTION parvac.read_pace TO pg_read_all_stats;
GRANT SELECT ON parvac.pace TO pg_read_all_stats;
