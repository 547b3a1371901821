// The server's vacuum, the same way on every version.
#pragma once

#include <cstddef>

#include "parvac/model/run_kind.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "access/genam.h"
#include "commands/vacuum.h"
#include "executor/instrument.h"
#include "utils/guc_tables.h"
}

namespace parvac::pg
{

// From 16 on, an autovacuum worker reloads the configuration at its delay points. On 15 it does
// not, but fetches its cost delay from shared memory after every sleep.
inline constexpr bool autovacuum_reloads_mid_table = PG_VERSION_NUM >= 160000;

// pg_usleep calls select on 15, and nanosleep later.
inline constexpr bool sleeps_in_select = PG_VERSION_NUM < 160000;

model::RunKind kind_of_process();

// What the server's delay points go by. On 15 these are the settings themselves.
double &working_cost_delay();
int &working_cost_limit();

// Derives the working values from the settings again, where they are not the settings.
void update_working_costs();

void vacuum_delay_point();

// The memory that such a vacuum may use.
std::size_t vacuum_memory(model::RunKind kind);

// What the wraparound failsafe looks at.
struct FreezeHorizon {
    TransactionId relfrozenxid = InvalidTransactionId;
    MultiXactId relminmxid = 0;

    static FreezeHorizon of(Relation table)
    {
        return {table->rd_rel->relfrozenxid, table->rd_rel->relminmxid};
    }

    // Of the oldest database. The server leaves out invalid ones whenever it works this out, which
    // past the freeze age is at the end of every autovacuum worker.
    static FreezeHorizon of_cluster();

    [[nodiscard]] bool failsafe_is_due() const;

    // Whether a vacuum that starts now skips only the pages that are frozen.
    [[nodiscard]] bool needs_aggressive_scan(const VacuumParams &params) const;
};

// In pages; 0 for no ring. On 15 this is right only for a vacuum's default ring.
int ring_size_of(BufferAccessStrategy strategy);

// Whether a VACUUM statement or the configuration sets the ring's size.
bool sets_ring_size(const VacuumStmt &statement);
bool ring_size_is_configured();

// Whether this process has the lock under which GIN flushes the index's pending list.
bool holds_metapage_lock(Oid index);

void set_heap_relation(IndexVacuumInfo &info, Relation table);

// The time that a process has spent on I/O, as the server's report shows it.
struct IoTime {
    int64 read = 0;
    int64 write = 0;

    static IoTime of_process();

    IoTime operator+(const IoTime &other) const { return {read + other.read, write + other.write}; }
    IoTime operator-(const IoTime &other) const { return {read - other.read, write - other.write}; }
};

// What a process has used, for the server's report of a vacuum.
struct Usage {
    BufferUsage buffers{};
    WalUsage wal{};
    IoTime io_time;

    // Of the WAL and the time only.
    void add(const Usage &more);
};

// The record of a built-in setting.
const config_generic *find_setting(const char *name);

} // namespace parvac::pg
