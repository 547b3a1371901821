#include "parvac/daemon/due_lookup.hpp"
#include "parvac/daemon/shared_queue.hpp"
#include "parvac/pg/autovacuum.hpp"

namespace parvac::daemon
{

using model::Reason;

// The queue may be a tick behind, so the reason is worked out afresh.
std::optional<monitor::Due> look_up_due(Oid database, Oid relid)
{
    Relation table = RelationIdGetRelation(relid); // open already
    model::TableFacts facts = pg::facts_of(*table->rd_rel);
    const auto *options = reinterpret_cast<const StdRdOptions *>(table->rd_options);
    if (options != nullptr)
        pg::apply_options(facts, options->autovacuum);
    // Reading those would take a catalog's lock.
    const bool may_inherit_options =
        options == nullptr && table->rd_rel->relkind == RELKIND_TOASTVALUE;
    RelationClose(table);

    const pg::TableStatistics statistics = pg::table_statistics(database, relid);
    TableMarks marks = published_marks(MyDatabaseId, relid).value_or(TableMarks{});
    const Reason reason =
        model::assess(facts, statistics.rows, pg::autovacuum_limits(), pg::next_ids()).reason;
    if (marks.reason == Reason::none || (reason != Reason::none && !may_inherit_options))
        marks.reason = reason;

    if (marks.reason == Reason::none)
        return std::nullopt;
    return monitor::Due{marks.reason, marks.due_since != 0 ? due_since(marks, statistics) : 0};
}

} // namespace parvac::daemon
