// The functions behind the views of past vacuums.
#include <algorithm>
#include <optional>

#include "parvac/monitor/columns.hpp"
#include "parvac/monitor/history.hpp"
#include "parvac/monitor/names.hpp"
#include "parvac/monitor/tables.hpp"
#include "parvac/pg/widened_view.hpp"
#include "parvac/pg/result_set.hpp"

using namespace parvac;
using namespace parvac::monitor;

namespace
{

template <typename Visit>
void for_each_run(const pg::ResultSet &result, HistoryReader::Detail detail, const Visit &visit)
{
    HistoryReader history(detail);
    while (const PastRun *past = history.next())
        result.in_scratch_memory([&] { visit(*past); });
}

// The columns of 1.0, and any more.
template <typename... More>
void add_run(const pg::ResultSet &result, const RunRecord &run, const More &...more)
{
    const RunIdentity &id = run.identity;
    result.add(id.run_id, database_name(id), id.relid, relation_name(id, id.table),
               is_automatic(id.kind), id.started_at, in_ms(run.elapsed), name_of(run.outcome),
               run.index_passes, run.workers_planned, run.workers_launched,
               name_of(run.serial_reason), run.cost, in_ms(run.asleep), name_of(run.limited_by),
               more...);
}

template <typename... More>
void add_totals(const pg::ResultSet &result, bool autovacuum, const Totals &totals,
                const More &...more)
{
    result.add(autovacuum, totals.vacuums, totals.failures, totals.workers_planned,
               totals.workers_launched, totals.cost, in_ms(totals.asleep), more...);
}

std::optional<double> waited_ms(const RunIdentity &run)
{
    if (run.due_since == 0)
        return std::nullopt;
    return in_ms(
        std::chrono::microseconds(std::max<TimestampTz>(run.started_at - run.due_since, 0)));
}

std::optional<std::int64_t> if_counted(std::int64_t count)
{
    return count != uncounted ? std::optional(count) : std::nullopt;
}

} // namespace

PARVAC_SQL_FUNCTION(parvac_history)
{
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    for_each_run(result, HistoryReader::Detail::runs,
                 [&](const PastRun &past) { add_run(result, past.run); });
    return 0;
}

PARVAC_SQL_FUNCTION(parvac_history_1_1)
{
    pg::require_execute_on("read_history", fcinfo);
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    for_each_run(result, HistoryReader::Detail::runs, [&](const PastRun &past) {
        const RunRecord &run = past.run;
        const RunIdentity &id = run.identity;
        add_run(result, run, started_by(id.kind), name_of(id.reason), owner_name(id), waited_ms(id),
                if_counted(run.wal_bytes), if_counted(run.rows_removed), if_counted(run.rows_left));
    });
    return 0;
}

PARVAC_SQL_FUNCTION(parvac_index_history)
{
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    for_each_run(result, HistoryReader::Detail::runs_and_indexes, [&](const PastRun &past) {
        const RunIdentity &id = past.run.identity;
        const char *database = database_name(id);
        for (const IndexRecord &index : past.indexes)
            result.add(id.run_id, database, id.relid, index.indexrelid,
                       relation_name(id, index.name), in_ms(index.elapsed), index.cost,
                       index.tuples_removed, unless_zero(index.start_order),
                       unless_zero(index.worker_pid), in_ms(index.asleep));
    });
    return 0;
}

PARVAC_SQL_FUNCTION(parvac_totals)
{
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    for (const bool autovacuum : {true, false})
        add_totals(result, autovacuum, totals_of(autovacuum));
    return 0;
}

PARVAC_SQL_FUNCTION(parvac_totals_1_1)
{
    pg::require_execute_on("read_totals", fcinfo);
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    for (const bool autovacuum : {true, false}) {
        const Totals totals = totals_of(autovacuum);
        add_totals(result, autovacuum, totals, totals.put_off);
    }
    return 0;
}

PARVAC_SQL_FUNCTION(parvac_tables)
{
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    for (std::size_t place = 0; place < table_capacity; place++) {
        const std::optional<TableTotals> totals = table_totals_at(place);
        if (!totals)
            continue;
        result.in_scratch_memory([&] {
            const TableIdentity &id = totals->identity;
            result.add(database_name(id), id.relid, relation_name(id, id.table), owner_name(id),
                       totals->vacuums, totals->put_off, totals->cost, in_ms(totals->elapsed),
                       totals->wal_bytes, totals->rows_removed, name_of(totals->last_outcome),
                       totals->unfinished_in_a_row);
        });
    }
    return 0;
}

PARVAC_SQL_FUNCTION(parvac_reset_history)
{
    pg::require_preloaded();
    forget_runs();
    PG_RETURN_VOID();
}
