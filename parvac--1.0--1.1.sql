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
