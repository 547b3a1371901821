# Prometheus alert rules over the metrics of parvac.collector.yml. docs/troubleshooting.md has the
# remedy for each.
groups:
  - name: parvac
    rules:
      - alert: ParvacFailsafeWithinADay
        expr: parvac_failsafe_seconds < 24 * 3600
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: A table on {{ $labels.instance }} reaches the wraparound failsafe within a day.
          query: SELECT * FROM parvac.queue ORDER BY failsafe_in LIMIT 10

      # The server does not know since when a standby or a slot in use has held its XID. But an XID
      # is an hour old if more have been given out since than in the last hour. A temporary table
      # keeps no dead rows from being removed.
      - alert: ParvacHorizonOlderThanAnHour
        expr: |
          parvac_horizon_longest_seconds{kind!="temporary table"} > 3600
          or
          parvac_horizon_xid_age{kind!="temporary table"}
            > ignoring (kind) group_left ()
          (parvac_transaction_ids_total - parvac_transaction_ids_total offset 1h)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Vacuum on {{ $labels.instance }} has been held back for over an hour ({{ $labels.kind }}).
          query: SELECT * FROM parvac.horizon

      - alert: ParvacTableWaitsTenNaptimes
        expr: |
          parvac_queue_longest_wait_seconds{state=~"waiting|locked"}
            > ignoring (state) group_left ()
          10 * parvac_naptime_seconds
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A table on {{ $labels.instance }} has been due for over ten naptimes ({{ $labels.state }}).
          query: SELECT * FROM parvac.queue ORDER BY due_since LIMIT 10

      # An ordinary autovacuum gives way after deadlock_timeout, long before this fires.
      - alert: ParvacVacuumBlocksDDL
        expr: parvac_blocked_sessions > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A session on {{ $labels.instance }} has waited a minute for a lock ({{ $labels.command }}).
          query: >-
            SELECT pid, relation, blocked_pids FROM parvac.activity UNION ALL
            SELECT pid, relation, blocked_pids FROM parvac.analyze_activity
