# Metrics of parvac for sql_exporter. docs/monitoring.md says how to install this file.
collector_name: parvac

metrics:
  - metric_name: parvac_component_active
    type: gauge
    help: 1 if this part of parvac works. parvac.status says why one does not.
    key_labels:
      - component
    values:
      - active
    query: |
      SELECT component, active::int AS active FROM parvac.status

  - metric_name: parvac_vacuums_total
    type: counter
    help: Vacuums that have ended.
    key_labels:
      - kind
    values:
      - vacuums
    query_ref: totals

  - metric_name: parvac_failures_total
    type: counter
    help: Vacuums that have failed.
    key_labels:
      - kind
    values:
      - failures
    query_ref: totals

  - metric_name: parvac_workers_planned_total
    type: counter
    help: Parallel workers that ended vacuums asked for.
    key_labels:
      - kind
    values:
      - workers_planned
    query_ref: totals

  - metric_name: parvac_workers_launched_total
    type: counter
    help: Parallel workers that ended vacuums got.
    key_labels:
      - kind
    values:
      - workers_launched
    query_ref: totals

  - metric_name: parvac_cost_spent_total
    type: counter
    help: Cost units that ended vacuums spent.
    key_labels:
      - kind
    values:
      - cost_spent
    query_ref: totals

  - metric_name: parvac_delay_seconds_total
    type: counter
    help: Time that ended vacuums slept, summed over their processes.
    key_labels:
      - kind
    values:
      - delay_seconds
    query_ref: totals

  - metric_name: parvac_running_vacuums
    type: gauge
    help: Vacuums that are running.
    key_labels:
      - kind
    values:
      - vacuums
    query_ref: running

  - metric_name: parvac_running_workers
    type: gauge
    help: Parallel workers that running vacuums hold.
    key_labels:
      - kind
    values:
      - workers
    query_ref: running

  - metric_name: parvac_running_cost_spent
    type: gauge
    help: Cost units that running vacuums have spent so far.
    key_labels:
      - kind
    values:
      - cost_spent
    query_ref: running

  - metric_name: parvac_running_longest_seconds
    type: gauge
    help: Age of the oldest running vacuum.
    key_labels:
      - kind
    values:
      - longest_seconds
    query_ref: running

  - metric_name: parvac_running_indexes
    type: gauge
    help: Indexes of running vacuums.
    key_labels:
      - state
    values:
      - indexes
    query: |
      SELECT state, count(*) AS indexes FROM parvac.index_progress GROUP BY state

  - metric_name: parvac_recent_vacuum_seconds
    type: gauge
    help: Duration of the vacuums that ended in the last hour, by what limited them.
    key_labels:
      - limited_by
    values:
      - seconds
    query: |
      SELECT limited_by, sum(elapsed_ms) / 1000 AS seconds
      FROM parvac.history
      WHERE started_at + elapsed_ms * interval '1 ms' > now() - interval '1 hour'
      GROUP BY limited_by

  - metric_name: parvac_recent_vacuums
    type: gauge
    help: Vacuums that ended in the last hour, by how they ended and why they had no workers.
    key_labels:
      - outcome
      - serial_reason
    values:
      - vacuums
    query: |
      SELECT outcome, coalesce(serial_reason, 'none') AS serial_reason, count(*) AS vacuums
      FROM parvac.history
      WHERE started_at + elapsed_ms * interval '1 ms' > now() - interval '1 hour'
      GROUP BY 1, 2

  - metric_name: parvac_running_at_risk
    type: gauge
    help: Running vacuums that are at risk.
    key_labels:
      - kind
    values:
      - at_risk
    query_ref: running

  - metric_name: parvac_running_seconds_left
    type: gauge
    help: Expected time until the last of the running vacuums ends.
    key_labels:
      - kind
    values:
      - seconds_left
    query_ref: running

  - metric_name: parvac_running_analyses
    type: gauge
    help: ANALYZEs that are running.
    values:
      - analyses
    query: |
      SELECT count(*) AS analyses FROM parvac.analyze_activity

  - metric_name: parvac_blocked_sessions
    type: gauge
    help: Sessions that wait for the lock of a vacuum or an ANALYZE.
    key_labels:
      - command
    values:
      - sessions
    query: |
      SELECT 'vacuum' AS command, count(DISTINCT waiter) AS sessions
      FROM parvac.activity, unnest(blocked_pids) AS waiter
      UNION ALL
      SELECT 'analyze', count(DISTINCT waiter)
      FROM parvac.analyze_activity, unnest(blocked_pids) AS waiter

  - metric_name: parvac_recent_wal_bytes
    type: gauge
    help: WAL written by the vacuums that ended in the last hour.
    values:
      - wal_bytes
    query_ref: recent

  - metric_name: parvac_recent_rows_removed
    type: gauge
    help: Dead rows that those vacuums removed.
    values:
      - rows_removed
    query_ref: recent

  - metric_name: parvac_recent_rows_left
    type: gauge
    help: Dead rows that those vacuums had to leave, counted once for each vacuum.
    values:
      - rows_left
    query_ref: recent

  - metric_name: parvac_recent_longest_wait_seconds
    type: gauge
    help: Longest time that one of their tables was due before its vacuum began.
    values:
      - longest_wait_seconds
    query_ref: recent

  - metric_name: parvac_queue_tables
    type: gauge
    help: Tables in the queue.
    key_labels:
      - state
    values:
      - tables
    query_ref: queue

  - metric_name: parvac_queue_dead_rows
    type: gauge
    help: Dead rows in those tables.
    key_labels:
      - state
    values:
      - dead_rows
    query_ref: queue

  - metric_name: parvac_queue_longest_wait_seconds
    type: gauge
    help: Longest time for which one of those tables has been due.
    key_labels:
      - state
    values:
      - longest_wait_seconds
    query_ref: queue

  - metric_name: parvac_failsafe_seconds
    type: gauge
    help: Time until the first table of the queue reaches the failsafe age.
    values:
      - seconds
    query: |
      SELECT coalesce(extract(epoch FROM min(failsafe_in))::float8, 'Infinity') AS seconds
      FROM parvac.queue

  - metric_name: parvac_horizon_holders
    type: gauge
    help: Things that keep vacuum from removing or freezing rows.
    key_labels:
      - kind
    values:
      - holders
    query_ref: horizon

  - metric_name: parvac_horizon_xid_age
    type: gauge
    help: Age in transactions of the oldest XID that they hold.
    key_labels:
      - kind
    values:
      - xid_age
    query_ref: horizon

  - metric_name: parvac_horizon_longest_seconds
    type: gauge
    help: Age in seconds of the oldest of them, where the server knows it.
    key_labels:
      - kind
    values:
      - longest_seconds
    query_ref: horizon

  - metric_name: parvac_table_cost_spent_total
    type: counter
    help: Cost units spent on each of the ten costliest tables.
    key_labels:
      - datname
      - relation
    values:
      - cost_spent
    query_ref: tables

  - metric_name: parvac_table_wal_bytes_total
    type: counter
    help: WAL written by the vacuums of those tables.
    key_labels:
      - datname
      - relation
    values:
      - wal_bytes
    query_ref: tables

  - metric_name: parvac_table_rows_removed_total
    type: counter
    help: Dead rows removed from those tables.
    key_labels:
      - datname
      - relation
    values:
      - rows_removed
    query_ref: tables

  - metric_name: parvac_unfinished_tables
    type: gauge
    help: Tables whose last three vacuums were all canceled or failed.
    values:
      - tables
    query: |
      SELECT count(*) AS tables FROM parvac.tables WHERE unfinished_in_a_row >= 3

  - metric_name: parvac_put_off_total
    type: counter
    help: Futile autovacuums that were not run.
    values:
      - put_off
    query: |
      SELECT put_off FROM parvac.totals WHERE is_autovacuum

  - metric_name: parvac_pace_boost
    type: gauge
    help: How many times their configured rate autovacuums may spend now.
    values:
      - boost
    query_ref: pace

  - metric_name: parvac_pace_cost_rate
    type: gauge
    help: Cost units a second that autovacuums may spend now, and what limits that.
    key_labels:
      - limited_by
    values:
      - cost_rate
    query_ref: pace

  - metric_name: parvac_pace_wal_bytes_per_second
    type: gauge
    help: WAL that all vacuums are writing.
    values:
      - wal_rate
    query_ref: pace

  - metric_name: parvac_pace_replica_lag_seconds
    type: gauge
    help: How far behind the slowest standby is that counts; 0 without one.
    values:
      - lag_seconds
    query_ref: pace

  - metric_name: parvac_naptime_seconds
    type: gauge
    help: The setting autovacuum_naptime, for the alert rules.
    values:
      - seconds
    query: |
      SELECT setting::int AS seconds FROM pg_settings WHERE name = 'autovacuum_naptime'

  - metric_name: parvac_transaction_ids_total
    type: counter
    help: Transaction IDs given out, for the alert rules.
    values:
      - next_xid
    query: |
      SELECT xmax::text::bigint + age(xmax::xid) AS next_xid
      FROM pg_snapshot_xmax(pg_current_snapshot()) AS xmax

queries:
  - query_name: totals
    query: |
      SELECT CASE WHEN is_autovacuum THEN 'auto' ELSE 'manual' END AS kind,
             vacuums, failures, workers_planned, workers_launched, cost_spent,
             delay_ms / 1000 AS delay_seconds
      FROM parvac.totals

  - query_name: running
    query: |
      SELECT kind,
             count(run_id) AS vacuums,
             coalesce(sum(workers), 0) AS workers,
             coalesce(sum(cost_spent), 0) AS cost_spent,
             count(*) FILTER (WHERE at_risk) AS at_risk,
             greatest(extract(epoch FROM max(expected_end) - clock_timestamp()), 0) AS seconds_left,
             coalesce(extract(epoch FROM clock_timestamp() - min(started_at)), 0) AS longest_seconds
      FROM (VALUES ('auto', true), ('manual', false)) AS kinds (kind, is_autovacuum)
      LEFT JOIN parvac.activity USING (is_autovacuum)
      GROUP BY kind

  - query_name: recent
    query: |
      SELECT coalesce(sum(wal_bytes), 0) AS wal_bytes,
             coalesce(sum(rows_removed), 0) AS rows_removed,
             coalesce(sum(rows_left), 0) AS rows_left,
             coalesce(max(waited_ms), 0) / 1000 AS longest_wait_seconds
      FROM parvac.history
      WHERE started_at + elapsed_ms * interval '1 ms' > now() - interval '1 hour'

  - query_name: queue
    query: |
      SELECT state,
             count(relid) AS tables,
             coalesce(sum(dead_rows), 0) AS dead_rows,
             greatest(extract(epoch FROM clock_timestamp() - min(due_since)), 0) AS longest_wait_seconds
      FROM unnest(ARRAY['running', 'waiting', 'held back', 'locked', 'disabled']) AS state
      LEFT JOIN parvac.queue USING (state)
      GROUP BY state

  - query_name: horizon
    query: |
      SELECT kind,
             count(xid_age) AS holders,
             coalesce(max(xid_age), 0) AS xid_age,
             greatest(extract(epoch FROM clock_timestamp() - min(since)), 0) AS longest_seconds
      FROM unnest(ARRAY['statement', 'idle in transaction', 'prepared transaction',
                        'replication slot', 'standby feedback', 'temporary table']) AS kind
      LEFT JOIN parvac.horizon USING (kind)
      GROUP BY kind

  - query_name: pace
    query: |
      SELECT boost, cost_rate, limited_by, wal_rate,
             coalesce(extract(epoch FROM replica_lag), 0) AS lag_seconds
      FROM parvac.pace

  - query_name: tables
    query: |
      SELECT datname, relation, sum(cost_spent) AS cost_spent, sum(wal_bytes) AS wal_bytes,
             sum(rows_removed) AS rows_removed
      FROM parvac.tables
      GROUP BY datname, relation
      ORDER BY 3 DESC, 1, 2 LIMIT 10
