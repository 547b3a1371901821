#include <algorithm>

#include "parvac/pg/forecast_inputs.hpp"

extern "C" {
#include "commands/progress.h"
#include "pgstat.h"
#include "storage/buf_internals.h"
}

namespace parvac::pg
{
namespace
{

model::Stage stage_of(std::int64_t phase)
{
    switch (phase) {
    case 0:
    case PROGRESS_VACUUM_PHASE_SCAN_HEAP:
        return model::Stage::scan;
    case PROGRESS_VACUUM_PHASE_VACUUM_INDEX:
        return model::Stage::indexes;
    case PROGRESS_VACUUM_PHASE_VACUUM_HEAP:
        return model::Stage::heap;
    case PROGRESS_VACUUM_PHASE_INDEX_CLEANUP:
        return model::Stage::cleanup;
    default:
        return model::Stage::finish;
    }
}

} // namespace

std::optional<model::Progress> vacuum_progress()
{
    if (!pgstat_track_activities || MyBEEntry == nullptr ||
        MyBEEntry->st_progress_command != PROGRESS_COMMAND_VACUUM)
        return std::nullopt;

    const int64 *counters = MyBEEntry->st_progress_param;
#if PG_VERSION_NUM >= 170000
    const auto items = static_cast<double>(counters[PROGRESS_VACUUM_NUM_DEAD_ITEM_IDS]);
    const auto used = static_cast<double>(counters[PROGRESS_VACUUM_DEAD_TUPLE_BYTES]);
    const auto room = static_cast<double>(counters[PROGRESS_VACUUM_MAX_DEAD_TUPLE_BYTES]);
#else
    const auto items = static_cast<double>(counters[PROGRESS_VACUUM_NUM_DEAD_TUPLES]);
    const double used = items;
    const auto room = static_cast<double>(counters[PROGRESS_VACUUM_MAX_DEAD_TUPLES]);
#endif
    return model::Progress{
        .stage = stage_of(counters[PROGRESS_VACUUM_PHASE]),
        .scanned = static_cast<model::PageCount>(counters[PROGRESS_VACUUM_HEAP_BLKS_SCANNED]),
        .vacuumed = static_cast<model::PageCount>(counters[PROGRESS_VACUUM_HEAP_BLKS_VACUUMED]),
        .passes_done = static_cast<int>(counters[PROGRESS_VACUUM_NUM_INDEX_VACUUMS]),
        .dead_items = items,
        .memory_used = used / std::max(room, 1.0),
    };
}

void BufferSample::add(BlockNumber block)
{
    pages_++;
    if (const std::optional<int> buffer = file_.shared_buffer_of(block)) {
        resident_++;
        // It may hold another page by now, which a sample can bear.
        dirty_ +=
            (pg_atomic_read_u32(&GetBufferDescriptor(*buffer)->state) & BM_DIRTY) != 0 ? 1 : 0;
    }
}

model::Buffered BufferSample::shares() const
{
    const double pages = std::max(pages_, 1);
    return {resident_ / pages, dirty_ / pages};
}

} // namespace parvac::pg
