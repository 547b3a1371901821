#include <algorithm>

#include "parvac/daemon/queue_row.hpp"
#include "parvac/monitor/names.hpp"
#include "parvac/monitor/tables.hpp"

namespace parvac::daemon
{
namespace
{

monitor::TableKey key_of(Oid database, const TableTraits &table)
{
    return {table.scope == monitor::TableScope::shared ? InvalidOid : database, table.relid};
}

monitor::RunIdentity identity_of(const QueueRow &row)
{
    monitor::RunIdentity identity;
    identity.database = row.database.name;
    identity.encoding = row.database.encoding;
    return identity;
}

} // namespace

bool is_scheduled(const TableTraits &table, const Conditions &conditions)
{
    return table.is_scheduled && conditions.switches.scheduler;
}

model::Terms terms_of(const TableTraits &table, const Conditions &conditions)
{
    budget::CostSource source;
    source.autovacuum = true;
    if (table.cost_delay_ms >= 0)
        source.table_delay_ms = table.cost_delay_ms;
    if (table.cost_limit > 0)
        source.table_limit = table.cost_limit;
    model::Terms terms = source.terms(conditions.cost_settings);
    terms.rate = std::min(terms.rate, conditions.ceiling);
    return terms;
}

pg::TableStatistics statistics_of(Oid database, const TableTraits &table, const TableMarks &marks)
{
    pg::TableStatistics statistics =
        pg::table_statistics(key_of(database, table).database, table.relid);
    if (table.is_partitioned)
        statistics.rows = {.changed = marks.changed};
    return statistics;
}

model::Assessment assess(const TableTraits &table, const model::RowCounts &counts,
                         const Conditions &conditions, model::Ids next)
{
    if (table.is_partitioned && !conditions.switches.scheduler)
        return model::assess(table.facts, {}, conditions.limits, next);
    return looking_ahead(model::assess(table.facts, counts, conditions.limits, next),
                         is_scheduled(table, conditions));
}

TimestampTz due_since(const TableMarks &marks, const pg::TableStatistics &statistics)
{
    if (is_for_age(marks.reason))
        return marks.due_since;
    return std::max(marks.due_since, marks.reason == model::Reason::analyze
                                         ? statistics.analyzed_at
                                         : statistics.vacuumed_at);
}

Standing Standing::of(Oid database, const TableTraits &table, const TableMarks &marks,
                      const Conditions &conditions, model::Ids next, TimestampTz now)
{
    const pg::TableStatistics statistics = statistics_of(database, table, marks);
    Standing standing;
    standing.counts = statistics.rows;
    standing.assessment = assess(table, standing.counts, conditions, next);
    standing.due_since = daemon::due_since(marks, statistics);
    standing.effort =
        model::effort_from_sizes(standing.assessment.reason, table.facts, table.index_pages,
                                 standing.counts, conditions.page_costs);
    if (standing.assessment.reason == model::Reason::dead_rows && statistics.vacuumed_at != 0) {
        const monitor::TableHistory history = monitor::history_of(key_of(database, table));
        standing.futile = history.futile;
        if (history.for_dead_rows)
            standing.effort =
                effort_from_history(standing.effort, *history.for_dead_rows, standing.counts);
    }
    standing.expected = standing.effort.time_at(terms_of(table, conditions).rate);
    standing.urgency =
        model::Urgency::of(standing.assessment, conditions.failsafe_ages,
                           std::chrono::microseconds(now - standing.due_since), standing.expected);
    return standing;
}

const monitor::Holder *holder_of(const QueueRow &row, const Standing &standing,
                                 std::span<const monitor::Holder> holders)
{
    const monitor::Holder *oldest =
        monitor::oldest_holder(holders, row.database.oid, row.traits.scope);
    return oldest != nullptr && model::is_held_back(standing.assessment, {oldest->xid, oldest->age},
                                                    standing.futile.horizon())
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
