#include "parvac/pg/progress.hpp"

extern "C" {
#include "commands/progress.h"
#include "commands/vacuum.h"
#include "pgstat.h"
}

namespace parvac::pg
{
namespace
{

bool is_reporting_vacuum()
{
    return pgstat_track_activities && MyBEEntry != nullptr &&
           MyBEEntry->st_progress_command == PROGRESS_COMMAND_VACUUM;
}

} // namespace

void report_indexes_processed([[maybe_unused]] int count)
{
#if PG_VERSION_NUM >= 170000
    pgstat_progress_update_param(PROGRESS_VACUUM_INDEXES_PROCESSED, count);
#endif
}

void report_delay_time([[maybe_unused]] std::chrono::nanoseconds time)
{
#if PG_VERSION_NUM >= 180000
    if (track_cost_delay_timing)
        pgstat_progress_update_param(PROGRESS_VACUUM_DELAY_TIME, time.count());
#endif
}

std::optional<std::int64_t> last_dead_items()
{
    if (!pgstat_track_activities || MyBEEntry == nullptr)
        return std::nullopt;
#if PG_VERSION_NUM >= 170000
    return MyBEEntry->st_progress_param[PROGRESS_VACUUM_NUM_DEAD_ITEM_IDS];
#else
    return MyBEEntry->st_progress_param[PROGRESS_VACUUM_NUM_DEAD_TUPLES];
#endif
}

std::optional<std::uint64_t> reported_dead_items()
{
    return is_reporting_vacuum() ? last_dead_items() : std::nullopt;
}

HeapPosition HeapPosition::current()
{
    if (!is_reporting_vacuum())
        return {};

    const auto block = [](int column) {
        return static_cast<BlockNumber>(MyBEEntry->st_progress_param[column]);
    };
    const BlockNumber end = block(PROGRESS_VACUUM_TOTAL_HEAP_BLKS);
    switch (MyBEEntry->st_progress_param[PROGRESS_VACUUM_PHASE]) {
    case PROGRESS_VACUUM_PHASE_SCAN_HEAP:
        return {HeapPass::scan, block(PROGRESS_VACUUM_HEAP_BLKS_SCANNED), end};
    case PROGRESS_VACUUM_PHASE_VACUUM_HEAP:
        return {HeapPass::vacuum, block(PROGRESS_VACUUM_HEAP_BLKS_VACUUMED), end};
    default:
        return {};
    }
}

bool *delay_timing_setting()
{
#if PG_VERSION_NUM >= 180000
    return &track_cost_delay_timing;
#else
    return nullptr;
#endif
}

Oid table_being_analyzed()
{
    return pgstat_track_activities && MyBEEntry != nullptr &&
                   MyBEEntry->st_progress_command == PROGRESS_COMMAND_ANALYZE
               ? MyBEEntry->st_progress_command_target
               : InvalidOid;
}

} // namespace parvac::pg
