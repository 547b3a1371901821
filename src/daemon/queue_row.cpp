#include <algorithm>

#include "parvac/daemon/queue_row.hpp"
#include "parvac/monitor/names.hpp"

namespace parvac::daemon
{
namespace
{

// As if it had the account to itself.
model::Rate rate_of(const TableTraits &table, const Conditions &conditions)
{
    budget::CostSource source;
    source.autovacuum = true;
    if (table.cost_delay_ms >= 0)
        source.table_delay_ms = table.cost_delay_ms;
    if (table.cost_limit > 0)
        source.table_limit = table.cost_limit;
    return std::min(source.terms(conditions.cost_settings).rate, conditions.ceiling);
}

monitor::RunIdentity identity_of(const QueueRow &row)
{
    monitor::RunIdentity identity;
    identity.database = row.database.name;
    identity.encoding = row.database.encoding;
    return identity;
}

} // namespace

pg::TableStatistics statistics_of(Oid database, const TableTraits &table)
{
    const bool is_shared = table.scope == monitor::TableScope::shared;
    return pg::table_statistics(is_shared ? InvalidOid : database, table.relid);
}

TimestampTz due_since(const TableMarks &marks, const pg::TableStatistics &statistics)
{
    if (model::is_past_freeze_age(marks.reason))
        return marks.due_since;
    return std::max(marks.due_since, marks.reason == model::Reason::analyze
                                         ? statistics.analyzed_at
                                         : statistics.vacuumed_at);
}

Standing Standing::of(const QueueRow &row, const Conditions &conditions, model::Ids next,
                      TimestampTz now)
{
    const TableTraits &table = row.traits;
    const pg::TableStatistics statistics = statistics_of(row.database.oid, table);

    Standing standing;
    standing.counts = statistics.rows;
    standing.assessment = model::assess(table.facts, standing.counts, conditions.limits, next);
    standing.due_since = daemon::due_since(row.marks, statistics);

    const model::Effort effort =
        model::effort_from_sizes(standing.assessment.reason, table.facts, table.index_pages,
                                 standing.counts, conditions.page_costs);
    standing.expected = effort.time_at(rate_of(table, conditions));
    standing.urgency =
        model::Urgency::of(standing.assessment, conditions.failsafe_ages,
                           std::chrono::microseconds(now - standing.due_since), standing.expected);
    return standing;
}

const monitor::Holder *holder_of(const QueueRow &row, const model::Assessment &assessment,
                                 std::span<const monitor::Holder> holders)
{
    const monitor::Holder *oldest =
        monitor::oldest_holder(holders, row.database.oid, row.traits.scope);
    return oldest != nullptr &&
                   model::is_held_back(assessment, {oldest->xid, oldest->age}, row.marks.last_tried)
               ? oldest
               : nullptr;
}

const char *database_name(const QueueRow &row)
{
    return pstrdup(monitor::database_name(identity_of(row)));
}

const char *relation_name(const QueueRow &row, const QualifiedName &name)
{
    monitor::RunIdentity identity = identity_of(row);
    identity.schema = name.schema;
    return *NameStr(name.table) != '\0' ? monitor::relation_name(identity, name.table) : nullptr;
}

} // namespace parvac::daemon
