#include <algorithm>
#include <utility>

#include "parvac/intercept/metering.hpp"
#include "parvac/io/advice.hpp"

extern "C" {
#include "utils/wait_event.h"
}

namespace parvac::io
{
namespace
{

// Advice is I/O that the budget has not seen yet, so it runs ahead only as far as a slow disk
// needs.
constexpr std::chrono::milliseconds lead_time{20};
constexpr double widest_window = 16 * 1024 * 1024 / BLCKSZ;

} // namespace

bool may_advise(Relation relation, BlockNumber pages)
{
    return pages > pages_per_advice && !pg::data_bypasses_page_cache() &&
           pg::maintenance_io_concurrency_of(relation) > 0;
}

std::int64_t window_for(model::Rate rate)
{
    // The window is refilled only once for each cost limit, and must outlast that step.
    const double page_cost = std::max(VacuumCostPageMiss, 1);
    const double step = intercept::CostDelay::current().limit / page_cost;
    return static_cast<std::int64_t>(std::min(rate.over(lead_time) / page_cost, widest_window) +
                                     step) +
           pages_per_advice;
}

bool Adviser::add(BlockNumber block)
{
    if (relation_.shared_buffer_of(block))
        return false;
    if (block != first_ + count_ || count_ == pages_per_advice || block % RELSEG_SIZE == 0) {
        flush();
        first_ = block;
    }
    count_++;
    return true;
}

void Adviser::flush()
{
    const BlockNumber count = std::exchange(count_, 0);
    if (count == 0)
        return;

    if (const BlockNumber segment = first_ / RELSEG_SIZE; segment != segment_) {
        close();
        char *path = relation_.segment_path(segment);
        file_ = PathNameOpenFile(path, O_RDONLY | PG_BINARY);
        segment_ = segment;
        pfree(path);
    }
    if (file_ >= 0)
        (void)FilePrefetch(file_, off_t{first_ % RELSEG_SIZE} * BLCKSZ, count * BLCKSZ,
                           WAIT_EVENT_DATA_FILE_PREFETCH);
}

void Adviser::close()
{
    if (file_ >= 0)
        FileClose(std::exchange(file_, -1));
    segment_ = InvalidBlockNumber;
}

} // namespace parvac::io
