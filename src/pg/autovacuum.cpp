#include <algorithm>

#include "parvac/pg/autovacuum.hpp"

extern "C" {
#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/transam.h"
#include "catalog/pg_database.h"
#include "catalog/pg_statistic.h"
#include "nodes/makefuncs.h"
#include "postmaster/autovacuum.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
}

namespace parvac::pg
{
namespace
{

model::Threshold threshold(int base, double scale)
{
    return {base, static_cast<float>(scale)};
}

// Nobody may be able to vacuum these later, so autovacuum freezes all that it can.
bool is_sealed_database()
{
    HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
    if (row == nullptr)
        elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
    const auto *database = reinterpret_cast<Form_pg_database>(GETSTRUCT(row));
    const bool is_sealed = database->datistemplate || !database->datallowconn;
    ReleaseSysCache(row);
    return is_sealed;
}

} // namespace

model::Limits autovacuum_limits()
{
    return
    {
        .dead_rows = threshold(autovacuum_vac_thresh, autovacuum_vac_scale),
        .inserts = threshold(autovacuum_vac_ins_thresh, autovacuum_vac_ins_scale),
        .changes = threshold(autovacuum_anl_thresh, autovacuum_anl_scale),
#if PG_VERSION_NUM >= 180000
        .max_dead_rows = autovacuum_vac_max_thresh,
#else
        .max_dead_rows = -1,
#endif
        .freeze_ages = {autovacuum_freeze_max_age, MultiXactMemberFreezeThreshold()},
    };
}

model::Ages failsafe_ages()
{
    // The server keeps them a little above the freeze ages.
    const auto effective = [](int setting, int freeze_age) {
        return std::max(setting, static_cast<int>(freeze_age * 1.05));
    };
    return {effective(vacuum_failsafe_age, autovacuum_freeze_max_age),
            effective(vacuum_multixact_failsafe_age, autovacuum_multixact_freeze_max_age)};
}

model::Ids next_ids()
{
    return {ReadNextTransactionId(), ReadNextMultiXactId()};
}

model::TableFacts facts_of(const FormData_pg_class &table)
{
    model::TableFacts facts;
    facts.frozen = {table.relfrozenxid, table.relminmxid};
    facts.rows = table.reltuples;
    facts.pages = table.relpages;
    facts.visible_pages = table.relallvisible;
#if PG_VERSION_NUM >= 180000
    facts.frozen_pages = table.relallfrozen;
#endif
    facts.can_be_analyzed = table.relkind != RELKIND_TOASTVALUE && table.oid != StatisticRelationId;
    return facts;
}

void apply_options(model::TableFacts &facts, const AutoVacOpts &options)
{
    model::Limits &limits = facts.options;
    limits.dead_rows = threshold(options.vacuum_threshold, options.vacuum_scale_factor);
    limits.inserts = threshold(options.vacuum_ins_threshold, options.vacuum_ins_scale_factor);
    limits.changes = threshold(options.analyze_threshold, options.analyze_scale_factor);
#if PG_VERSION_NUM >= 180000
    limits.max_dead_rows = options.vacuum_max_threshold;
#endif
    limits.freeze_ages = {options.freeze_max_age, options.multixact_freeze_max_age};
    facts.enabled = options.enabled;
}

FlagGetter autovacuum_flag_getter()
{
#if PG_VERSION_NUM >= 170000
    return nullptr;
#else
    return IsAutoVacuumWorkerProcess;
#endif
}

VacuumParams autovacuum_params(const model::Assessment &table, const AutoVacOpts *options)
{
    const auto option_or = [&](int AutoVacOpts::*option, int otherwise) {
        return options != nullptr && options->*option >= 0 ? options->*option : otherwise;
    };
    const bool is_sealed = is_sealed_database();
    const auto age = [&](int AutoVacOpts::*option, int setting) {
        return option_or(option, is_sealed ? 0 : setting);
    };

    VacuumParams params{};
    params.options = VACOPT_SKIP_LOCKED | (table.needs_analyze ? VACOPT_ANALYZE : 0);
    if (table.reason != model::Reason::analyze) {
        params.options |= VACOPT_VACUUM;
#if PG_VERSION_NUM >= 160000
        params.options |= VACOPT_PROCESS_MAIN | VACOPT_SKIP_DATABASE_STATS;
#endif
    }
    params.index_cleanup = params.truncate = VACOPTVALUE_UNSPECIFIED;
    params.nworkers = -1;
    params.is_wraparound = is_past_freeze_age(table.reason);
    params.log_min_duration =
        option_or(&AutoVacOpts::log_min_duration, Log_autovacuum_min_duration);
#if PG_VERSION_NUM >= 180000
    params.max_eager_freeze_failure_rate = vacuum_max_eager_freeze_failure_rate;
#endif

    params.freeze_min_age = age(&AutoVacOpts::freeze_min_age, vacuum_freeze_min_age);
    params.multixact_freeze_min_age =
        age(&AutoVacOpts::multixact_freeze_min_age, vacuum_multixact_freeze_min_age);
    if (is_for_age(table.reason)) {
        // The server holds these to half of its own freeze ages, but not of a table's.
        params.freeze_min_age = std::min(params.freeze_min_age, table.freeze_ages.xid / 2);
        params.multixact_freeze_min_age =
            std::min(params.multixact_freeze_min_age, table.freeze_ages.mxid / 2);
    } else {
        params.freeze_table_age = age(&AutoVacOpts::freeze_table_age, vacuum_freeze_table_age);
        params.multixact_freeze_table_age =
            age(&AutoVacOpts::multixact_freeze_table_age, vacuum_multixact_freeze_table_age);
    }
    return params;
}

void run_vacuum(Oid table, VacuumParams &params, MemoryContext context)
{
    MemoryContextSwitchTo(context);
    // Without a name, the server neither reports a lock nor goes on to partitions.
    List *tables = lappend(NIL, makeVacuumRelation(nullptr, table, NIL));
#if PG_VERSION_NUM >= 160000
    vacuum(tables, &params, GetAccessStrategyWithSize(BAS_VACUUM, VacuumBufferUsageLimit), context,
           true);
#else
    PortalContext = context;
    vacuum(tables, &params, nullptr, true);
#endif
}

} // namespace parvac::pg
