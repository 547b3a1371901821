\echo Use "ALTER EXTENSION parvac UPDATE TO '1.1'" to load this file. \quit

CREATE FUNCTION parvac.read_horizon(
    OUT kind text, OUT datname text, OUT pid integer, OUT name text, OUT xid_age integer,
    OUT since timestamptz, OUT catalogs_only boolean, OUT remedy text, OUT caution text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'parvac_horizon' LANGUAGE C;

CREATE VIEW parvac.horizon AS SELECT * FROM parvac.read_horizon();
REVOKE ALL ON FUNCTION parvac.read_horizon FROM PUBLIC;
GRANT EXECUTE ON FUNCTION parvac.read_horizon TO pg_read_all_stats;
GRANT SELECT ON parvac.horizon TO pg_read_all_stats;
