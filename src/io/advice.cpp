#include <algorithm>
#include <utility>

#include <sys/uio.h>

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
constexpr double widest_window = 16.0 * 1024 * 1024 / BLCKSZ;

// In pages.
constexpr BlockNumber least_stretch = 64 * 1024 * 1024 / BLCKSZ;
constexpr BlockNumber probe_distance = 16;

off_t offset_of(BlockNumber block)
{
    return off_t{block % RELSEG_SIZE} * BLCKSZ;
}

} // namespace

bool may_advise(Relation relation, BlockNumber pages)
{
    return pages > pages_per_advice && !pg::data_bypasses_page_cache() &&
           pg::maintenance_io_concurrency_of(relation) > 0;
}

double pages_read_for(model::Cost cost)
{
    return cost / std::max(VacuumCostPageMiss, 1);
}

std::int64_t window_for(model::Rate rate)
{
    // The window is refilled only once for each cost limit, and must outlast that step.
    const double step = pages_read_for(intercept::CostDelay::current().limit);
    return static_cast<std::int64_t>(std::min(pages_read_for(rate.over(lead_time)), widest_window) +
                                     step) +
           pages_per_advice;
}

bool Adviser::add(BlockNumber block)
{
    if (block != stretch_end_)
        stretch_start_ = block;
    stretch_end_ = block + 1;
    if (leaves_stretches_ && block - stretch_start_ >= least_stretch)
        return false;
    if (relation_.shared_buffer_of(block))
        return false;
    if (block != first_ + count_ || count_ == pages_per_advice || block % RELSEG_SIZE == 0) {
        flush();
        first_ = block;
    }
    count_++;
    return true;
}

bool Adviser::open_segment_of(BlockNumber block)
{
    if (const BlockNumber segment = block / RELSEG_SIZE; segment != segment_) {
        close();
        char *path = relation_.segment_path(segment);
        file_ = PathNameOpenFile(path, O_RDONLY | PG_BINARY);
        segment_ = segment;
        pfree(path);
    }
    return file_ >= 0;
}

void Adviser::flush()
{
    const BlockNumber count = std::exchange(count_, 0);
    if (count > 0 && open_segment_of(first_))
        (void)FilePrefetch(file_, offset_of(first_), count * BLCKSZ, WAIT_EVENT_DATA_FILE_PREFETCH);
}

bool Adviser::is_cached(BlockNumber block)
{
    char byte = 0;
    const iovec buffer = {&byte, 1};
    return open_segment_of(block) &&
           preadv2(FileGetRawDesc(file_), &buffer, 1, offset_of(block), RWF_NOWAIT) == 1;
}

bool Adviser::follow(BlockNumber reading, model::Rate rate)
{
    leaves_stretches_ = kernel_credit_ >= 0 && window_for(rate) >= widest_window;
    const BlockNumber probe = reading + probe_distance;
    if (!leaves_stretches_ || probe < stretch_start_ + least_stretch || probe >= stretch_end_ ||
        relation_.shared_buffer_of(probe))
        return true;

    kernel_credit_ = is_cached(probe) ? std::min(kernel_credit_ + 1, 32) : kernel_credit_ - 3;
    leaves_stretches_ = kernel_credit_ >= 0;
    return leaves_stretches_;
}

void Adviser::close()
{
    if (file_ >= 0)
        FileClose(std::exchange(file_, -1));
    segment_ = InvalidBlockNumber;
}

} // namespace parvac::io
