#include <algorithm>

#include <unistd.h>

#include "parvac/io/index_prefetch.hpp"

extern "C" {
#include "optimizer/optimizer.h"
}

namespace parvac::io
{
namespace
{

// In an unknown order, only an index that is all there saves every wait.
constexpr std::int64_t pages_per_touch = 32;

// Pages that are fetched too early would evict each other, and other work's too. The setting is
// often left at a default that a small machine does not have.
std::int64_t room_in_page_cache()
{
    const std::int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / BLCKSZ;
    return std::min<std::int64_t>(effective_cache_size, memory / 2) / 8;
}

// Not for any interrupt, such as a worker's message: BRIN gives no second chance to advise.
bool is_told_to_stop()
{
    return QueryCancelPending != 0 || ProcDiePending != 0;
}

} // namespace

void IndexPrefetch::begin(Relation index, ReadOrder order, model::Rate rate)
{
    const BlockNumber pages = order != ReadOrder::none ? RelationGetNumberOfBlocks(index) : 0;
    if (!may_advise(index, pages))
        return;
    room_ = std::max(room_in_page_cache(), window_for(rate));
    if (order == ReadOrder::unknown && pages > room_)
        return;

    adviser_ = Adviser(index);
    order_ = order;
    pages_ = pages;
    touched_before_ = pg::pages_touched();
    read_before_ = pg::pages_read();
    advance(rate);
}

void IndexPrefetch::advance(model::Rate rate)
{
    if (!is_on())
        return;

    const std::int64_t touched = pg::pages_touched() - touched_before_;
    if (order_ == ReadOrder::physical &&
        !adviser_.follow(std::min<std::int64_t>(touched, next_), rate))
        next_ = std::min<std::int64_t>(touched, next_);
    const std::int64_t window = window_for(rate);
    const std::int64_t end = std::min<std::int64_t>(
        window + touched * (order_ == ReadOrder::unknown ? pages_per_touch : 1), pages_);

    // Whatever the guess, no more pages wait unread than fit, or than the rate reads in a second.
    const double in_a_second = pages_read_for(rate.per_second);
    const auto most_unread =
        static_cast<std::int64_t>(std::min<double>(std::max<double>(in_a_second, window), room_));
    const std::int64_t most_advised = pg::pages_read() - read_before_ + most_unread;

    // Whole calls, where the delay points come often.
    if (end - next_ < pages_per_advice && end < pages_)
        return;
    for (; next_ < end && advised_ < most_advised && !is_told_to_stop(); next_++)
        advised_ += adviser_.add(next_) ? 1 : 0;
    adviser_.flush();
}

void IndexPrefetch::end()
{
    adviser_.close();
    *this = {};
}

} // namespace parvac::io
