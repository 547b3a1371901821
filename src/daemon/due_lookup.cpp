#include "parvac/daemon/due_lookup.hpp"
#include "parvac/daemon/scheduled_table.hpp"
#include "parvac/daemon/shared_queue.hpp"
#include "parvac/monitor/tables.hpp"
#include "parvac/options/table_options.hpp"
#include "parvac/pg/autovacuum.hpp"
#include "parvac/pg/vacuum.hpp"

namespace parvac::daemon
{
namespace
{

pg::TableStatistics statistics_of(Relation table)
{
    const auto key = monitor::TableKey::of(table);
    return pg::table_statistics(key.database, key.relid);
}

} // namespace

model::Assessment assess_live(Relation table)
{
    model::TableFacts facts = pg::facts_of(*table->rd_rel);
    if (const AutoVacOpts *stored = options::autovacuum_options(table))
        pg::apply_options(facts, *stored);
    return model::assess(facts, statistics_of(table).rows, pg::autovacuum_limits(), pg::next_ids());
}

// The queue may be a tick behind, so the reason is worked out afresh.
monitor::Due look_up_due(Relation table)
{
    if (pg::kind_of_process() == model::RunKind::scheduler)
        return scheduled_due();

    TableMarks marks =
        published_marks(MyDatabaseId, RelationGetRelid(table)).value_or(TableMarks{});
    marks.reason = assess_live(table).reason;
    const bool was_seen = marks.reason != model::Reason::none && marks.due_since != 0;
    return {marks.reason, was_seen ? due_since(marks, statistics_of(table)) : 0, std::nullopt};
}

} // namespace parvac::daemon
