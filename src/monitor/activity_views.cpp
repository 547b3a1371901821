// The functions behind the views of running vacuums and analyses.
#include <array>
#include <optional>

#include "parvac/monitor/activity.hpp"
#include "parvac/monitor/analyses.hpp"
#include "parvac/monitor/columns.hpp"
#include "parvac/monitor/lock_waits.hpp"
#include "parvac/monitor/names.hpp"
#include "parvac/pg/widened_view.hpp"
#include "parvac/pg/result_set.hpp"

extern "C" {
#include "utils/timestamp.h"
}

using namespace parvac;
using namespace parvac::monitor;

namespace
{

using std::chrono::microseconds;

const char *name_of(IndexState state)
{
    constexpr std::array names = {"waiting", "vacuuming", "cleaning up", "done"};
    return names[static_cast<std::size_t>(state)];
}

// The columns of 1.0, and any more.
template <typename... More>
void add_run(const pg::ResultSet &result, const RunView &run, const More &...more)
{
    const RunIdentity &id = run.identity;
    result.add(id.run_id, run.pid, database_name(id), id.relid, relation_name(id, id.table),
               is_automatic(id.kind), id.started_at, run.workers, run.rate.per_second,
               run.spend.cost, in_ms(run.spend.asleep), more...);
}

std::optional<TimestampTz> expected_end(const RunView &run)
{
    if (!run.time_left)
        return std::nullopt;
    return GetCurrentTimestamp() + std::chrono::ceil<microseconds>(*run.time_left).count();
}

} // namespace

PARVAC_SQL_FUNCTION(parvac_activity)
{
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    for (const RunView &run : running_vacuums())
        add_run(result, run);
    return 0;
}

PARVAC_SQL_FUNCTION(parvac_activity_1_1)
{
    pg::require_execute_on("read_activity", fcinfo);
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    const std::span<RunView> runs = running_vacuums();
    const LockWaits waits = runs.empty() ? LockWaits() : LockWaits::take();
    for (const RunView &run : runs) {
        const RunIdentity &id = run.identity;
        ArrayType *blocked = waits.blocked_by(run.pid);
        add_run(result, run, started_by(id.kind), name_of(id.reason), owner_name(id),
                run.risk.nears_failsafe || run.is_at_risk(ARR_NDIM(blocked) > 0), run.phase,
                run.fraction_done, expected_end(run), blocked);
    }
    return 0;
}

PARVAC_SQL_FUNCTION(parvac_index_progress)
{
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    for (const RunView &run : running_vacuums(WithIndexes::yes)) {
        const RunIdentity &id = run.identity;
        result.in_scratch_memory([&] {
            const char *database = database_name(id);
            for (const IndexView &index : run.indexes)
                result.add(id.run_id, run.pid, database, index.indexrelid,
                           relation_name(id, index.name), name_of(index.state),
                           unless_zero(index.pid), in_ms(index.elapsed));
        });
    }
    return 0;
}

PARVAC_SQL_FUNCTION(parvac_analyze_activity)
{
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    const std::span<AnalysisView> analyses = running_analyses();
    const LockWaits waits = analyses.empty() ? LockWaits() : LockWaits::take();
    for (const AnalysisView &analysis : analyses) {
        const TableIdentity &id = analysis.table;
        result.add(analysis.pid, database_name(id), id.relid, relation_name(id, id.table),
                   started_by(analysis.kind), analysis.rate.per_second, analysis.cost,
                   waits.blocked_by(analysis.pid), owner_name(id));
    }
    return 0;
}
