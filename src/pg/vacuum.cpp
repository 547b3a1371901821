#include <algorithm>
#include <cstring>
#include <span>

#include "parvac/pg/vacuum.hpp"

extern "C" {
#include "access/multixact.h"
#include "access/transam.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "postmaster/bgworker.h"
#include "storage/bufmgr.h"
#include "storage/lock.h"
}

namespace parvac::pg
{

model::RunKind kind_of_process()
{
    if (MyBackendType != B_AUTOVAC_WORKER)
        return model::RunKind::manual;
    return MyBgworkerEntry != nullptr ? model::RunKind::scheduler : model::RunKind::autovacuum;
}

std::size_t vacuum_memory(model::RunKind kind)
{
    const bool has_own = is_automatic(kind) && autovacuum_work_mem != -1;
    return std::size_t{1024} * (has_own ? autovacuum_work_mem : maintenance_work_mem);
}

FreezeHorizon FreezeHorizon::of_cluster()
{
    FreezeHorizon horizon;
    MultiXactId next = 0;
    ReadMultiXactIdRange(&horizon.relminmxid, &next);
    // One aligned word needs no lock.
#if PG_VERSION_NUM >= 170000
    horizon.relfrozenxid = TransamVariables->oldestXid;
#else
    horizon.relfrozenxid = ShmemVariableCache->oldestXid;
#endif
    return horizon;
}

bool FreezeHorizon::needs_aggressive_scan(const VacuumParams &params) const
{
    const auto has_reached = [](std::uint32_t age, int asked, int setting, int most) {
        return age >= std::min(static_cast<double>(asked >= 0 ? asked : setting), 0.95 * most);
    };
    return has_reached(ReadNextTransactionId() - relfrozenxid, params.freeze_table_age,
                       vacuum_freeze_table_age, autovacuum_freeze_max_age) ||
           has_reached(ReadNextMultiXactId() - relminmxid, params.multixact_freeze_table_age,
                       vacuum_multixact_freeze_table_age, MultiXactMemberFreezeThreshold());
}

bool sets_ring_size(const VacuumStmt &statement)
{
    for (int i = 0; i < list_length(statement.options); i++) {
        if (std::strcmp(list_nth_node(DefElem, statement.options, i)->defname,
                        "buffer_usage_limit") == 0)
            return true;
    }
    return false;
}

bool holds_metapage_lock(Oid index)
{
    LOCKTAG tag;
    SET_LOCKTAG_PAGE(tag, MyDatabaseId, index, 0);
#if PG_VERSION_NUM >= 170000
    return LockHeldByMe(&tag, ExclusiveLock, false);
#else
    return LockHeldByMe(&tag, ExclusiveLock);
#endif
}

IoTime IoTime::of_process()
{
    return {pgStatBlockReadTime, pgStatBlockWriteTime};
}

void Usage::add(const Usage &more)
{
    const WalUsage none{};
    WalUsageAccumDiff(&wal, &more.wal, &none);
    io_time = io_time + more.io_time;
}

void vacuum_delay_point()
{
#if PG_VERSION_NUM >= 180000
    ::vacuum_delay_point(false);
#else
    ::vacuum_delay_point();
#endif
}

#if PG_VERSION_NUM >= 160000

double &working_cost_delay()
{
    return vacuum_cost_delay;
}

int &working_cost_limit()
{
    return vacuum_cost_limit;
}

void update_working_costs()
{
    VacuumUpdateCosts();
}

bool FreezeHorizon::failsafe_is_due() const
{
    VacuumCutoffs cutoffs{};
    cutoffs.relfrozenxid = relfrozenxid;
    cutoffs.relminmxid = relminmxid;
    return vacuum_xid_failsafe_check(&cutoffs);
}

int ring_size_of(BufferAccessStrategy strategy)
{
    return GetAccessStrategyBufferCount(strategy);
}

bool ring_size_is_configured()
{
    return find_setting("vacuum_buffer_usage_limit")->source != PGC_S_DEFAULT;
}

void set_heap_relation(IndexVacuumInfo &info, Relation table)
{
    info.heaprel = table;
}

const config_generic *find_setting(const char *name)
{
    return find_option(name, false, false, ERROR);
}

#else

double &working_cost_delay()
{
    return VacuumCostDelay;
}

int &working_cost_limit()
{
    return VacuumCostLimit;
}

void update_working_costs() {}

bool FreezeHorizon::failsafe_is_due() const
{
    return vacuum_xid_failsafe_check(relfrozenxid, relminmxid);
}

int ring_size_of(BufferAccessStrategy strategy)
{
    return strategy != nullptr ? std::min(256 * 1024 / BLCKSZ, NBuffers / 8) : 0;
}

bool ring_size_is_configured()
{
    return false;
}

void set_heap_relation(IndexVacuumInfo & /*info*/, Relation /*table*/) {}

const config_generic *find_setting(const char *name)
{
    for (const config_generic *setting : std::span(get_guc_variables(), GetNumConfigOptions())) {
        if (std::strcmp(setting->name, name) == 0)
            return setting;
    }
    elog(ERROR, "setting \"%s\" not found", name);
}

#endif

} // namespace parvac::pg
