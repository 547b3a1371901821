// parvac's settings in postgresql.conf.
#pragma once

namespace parvac::options
{

extern bool enabled;
extern int autovacuum_max_parallel_workers;
extern int autovacuum_pool_size;
extern double max_cost_rate;
extern int history_size;
extern int scheduler_workers;
extern double autovacuum_max_boost;
extern int max_wal_rate;    // kB a second
extern int max_replica_lag; // ms

inline constexpr int most_scheduler_workers = 64;

void define_settings();

// Whether parvac.lag_standbys takes in this standby or subscriber.
bool counts_for_lag(const char *application_name, bool is_physical);

// What the default pool leaves free, for queries, replication and scheduled jobs.
inline constexpr int spared_worker_slots = 4;

// parvac.autovacuum_pool_size, with its default of -1 worked out.
int autovacuum_pool_limit();

} // namespace parvac::options
