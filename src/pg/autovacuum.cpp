#include <algorithm>

#include "parvac/pg/autovacuum.hpp"

extern "C" {
#include "access/multixact.h"
#include "access/transam.h"
#include "catalog/pg_statistic.h"
#include "commands/vacuum.h"
#include "postmaster/autovacuum.h"
}

namespace parvac::pg
{
namespace
{

model::Threshold threshold(int base, double scale)
{
    return {base, static_cast<float>(scale)};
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

} // namespace parvac::pg
