-- Names, defaults, ranges, and what it takes to change each setting.
SELECT name, boot_val, context, min_val FROM pg_settings WHERE name ~ '^parvac[.]' ORDER BY name;

SELECT component, active FROM parvac.status WHERE component ~ 'hook' ORDER BY component;

-- A bad value names the valid range. ALTER SYSTEM checks it before it writes anything.
ALTER SYSTEM SET parvac.autovacuum_max_parallel_workers = -1;
ALTER SYSTEM SET parvac.autovacuum_max_parallel_workers = 1025;
ALTER SYSTEM SET parvac.autovacuum_pool_size = -2;
ALTER SYSTEM SET parvac.scheduler_workers = 65;
ALTER SYSTEM SET parvac.autovacuum_max_boost = 0.5;
ALTER SYSTEM SET parvac.max_wal_rate = '20 megs';
ALTER SYSTEM SET parvac.lag_standbys = 'east west';
\set VERBOSITY sqlstate
ALTER SYSTEM SET parvac.max_cost_rate = -1;
ALTER SYSTEM SET parvac.max_cost_rate = 'NaN';
ALTER SYSTEM SET parvac.history_size = -1;
\set VERBOSITY terse
SELECT count(*) FROM pg_file_settings WHERE name ~ '^parvac[.]';

-- The prefix is reserved, so a misspelling does not pass unnoticed.
SET parvac.enable = off;

-- No session can exempt itself from the cluster's limits.
SET parvac.max_cost_rate = 0;
SET parvac.autovacuum_max_parallel_workers = 8;
SET parvac.autovacuum_pool_size = 8;
SET parvac.history_size = 8;
SET parvac.max_wal_rate = 0;
SET ROLE pg_monitor;
SET parvac.max_replica_lag = 0;
SET parvac.enabled = off;
RESET ROLE;

-- A superuser can, for one session.
CREATE TABLE switched (id int PRIMARY KEY);
SET parvac.enabled = off;
VACUUM switched;
SELECT count(*) FROM parvac.history WHERE relid = 'switched'::regclass;
RESET parvac.enabled;
VACUUM switched;
SELECT count(*) FROM parvac.history WHERE relid = 'switched'::regclass;
DROP TABLE switched;
