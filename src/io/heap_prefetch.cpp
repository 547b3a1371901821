#include <algorithm>

#include "parvac/intercept/server_state.hpp"
#include "parvac/io/heap_prefetch.hpp"

extern "C" {
#include "access/visibilitymap.h"
}

namespace parvac::io
{
namespace
{

using pg::HeapPass;
using pg::HeapPosition;

// The scan reads through a run of skippable pages that is shorter than this.
constexpr BlockNumber least_skipped_run = 32;

// Bounds the time of one call, where nearly all pages are skipped.
constexpr std::uint64_t farthest_search = 256 * 1024;

} // namespace

void HeapPrefetch::begin(Relation table, const VacuumParams &params, const DeadPages &dead_pages)
{
    table_ = table;
    dead_pages_ = &dead_pages;
    adviser_ = Adviser(table);
    if ((params.options & VACOPT_DISABLE_PAGE_SKIPPING) == 0)
        skipped_if_ = pg::FreezeHorizon::of(table).needs_aggressive_scan(params)
                          ? VISIBILITYMAP_ALL_FROZEN
                          : VISIBILITYMAP_ALL_VISIBLE;
}

void HeapPrefetch::advance(model::Rate rate)
{
    const HeapPosition position = is_on() ? HeapPosition::current() : HeapPosition{};
    if (position.pass == HeapPass::none)
        return;
    if (!adviser_.follow(position.block, rate) || position.pass != pass_ ||
        position.block >= next_) {
        pass_ = position.pass;
        next_ = position.block + 1;
        gap_ = 0;
        marks_passed_ = marks_left_;
    }
    while (marks_passed_ < marks_left_ && marks_[marks_passed_ % marks_.size()] <= position.block)
        marks_passed_++;

    const auto window =
        std::min<std::uint64_t>(window_for(rate) / pages_per_advice + 1, marks_.size());
    const auto limit = std::min<std::uint64_t>(next_ + farthest_search, position.end);
    const std::int64_t touched = pg::pages_touched();
    Buffer map = InvalidBuffer;
    while (marks_left_ - marks_passed_ < window && next_ < limit && InterruptPending == 0) {
        if (advise_batch(position, limit, map) >= pages_per_advice)
            marks_[marks_left_++ % marks_.size()] = next_;
    }
    adviser_.flush();

    if (BufferIsValid(map))
        ReleaseBuffer(map);
    intercept::refund_hits(pg::pages_touched() - touched, RelationUsesLocalBuffers(table_));
}

void HeapPrefetch::pause()
{
    pass_ = HeapPass::none;
    adviser_.close();
}

BlockNumber HeapPrefetch::advise_batch(const HeapPosition &position, BlockNumber limit, Buffer &map)
{
    BlockNumber count = 0;
    for (; next_ < limit && count < pages_per_advice; next_++) {
        if (is_skipped(next_, position, map)) {
            gap_++;
            continue;
        }
        const bool reads_gap = pass_ == HeapPass::scan && gap_ < least_skipped_run;
        for (BlockNumber block = reads_gap ? next_ - gap_ : next_; block <= next_; block++, count++)
            adviser_.add(block);
        gap_ = 0;
    }
    return count;
}

bool HeapPrefetch::is_skipped(BlockNumber block, const HeapPosition &position, Buffer &map) const
{
    if (pass_ == HeapPass::vacuum)
        return !dead_pages_->contains(block);
    // The scan always reads the last page, to learn whether it can truncate.
    return skipped_if_ != 0 && block + 1 < position.end &&
           (visibilitymap_get_status(table_, block, &map) & skipped_if_) != 0;
}

} // namespace parvac::io
