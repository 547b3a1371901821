#include <algorithm>
#include <utility>

#include "parvac/intercept/server_state.hpp"
#include "parvac/io/advice.hpp"
#include "parvac/io/ring.hpp"

namespace parvac::io
{
namespace
{

// In workers' shares. The heap's changed pages lie far apart, and the WAL writer flushes for the
// leader only if one round of its ring makes more than wal_writer_flush_after.
constexpr int share_for_heap = 6;

// A round that takes this long hides its flush in the sleeps. A larger ring would only make the
// flushes larger, and clients' reads wait behind them.
constexpr std::chrono::milliseconds round_time{5};

pg_atomic_uint32 *held_by_all;

int most_useful_size(model::Rate rate)
{
    const double pages = pages_read_for(rate.over(round_time));
    return static_cast<int>(std::min<double>(pages, Ring::largest));
}

} // namespace

const pg::SharedRegion ring_region = {
    "parvac rings",
    [](pg::Carver &carver) { held_by_all = carver.take_one<pg_atomic_uint32>(); },
    [](LWLock * /*lock*/) { pg_atomic_init_u32(held_by_all, 0); },
};

Ring::Ring(BufferAccessStrategy servers)
    : strategy_(servers), servers_size_(pg::ring_size_of(servers)), size_(servers_size_),
      in_use_(servers_size_)
{
}

void Ring::enlarge(model::Rate rate, int workers, bool may_have_reader)
{
    const int most = most_useful_size(rate);
    if (size_ == 0 || size_ >= most || pg::ring_size_is_configured())
        return;

    // A reader has a worker's place, and a ring as large as the leader's.
    const int shares = workers + (may_have_reader ? 1 : share_for_heap);
    int size = 0;
    int in_all = 0;
    std::uint32_t held = pg_atomic_read_u32(held_by_all);
    do {
        const int room = NBuffers / 8 - static_cast<int>(held);
        size = std::min(room - workers * std::clamp(room / shares, size_, most), most);
        if (size <= size_)
            return;
        in_all = std::min(room, size + workers * most);
    } while (!pg_atomic_compare_exchange_u32(held_by_all, &held, held + in_all));

    held_ = in_all;
    strategy_ = intercept::make_ring(size);
    size_ = in_use_ = size;
    elog(DEBUG1, "parvac's ring: %d pages, and %d for each of %d workers", size,
         workers_size(workers), workers);
}

void Ring::keep_room_to_scan(Relation relation)
{
    if (held_ > 0)
        scan_concurrency_ = std::max(scan_concurrency_, pg::scan_concurrency_of(relation));
}

void Ring::follow(model::Rate rate)
{
    if (held_ == 0)
        return;

    // The server lets a scan pin half of the ring, but looks at its length and at the settings only
    // when the scan begins. A reload may have changed them for some scans and not for others.
    const int concurrency = std::max(scan_concurrency_, maintenance_io_concurrency);
    room_to_scan_ = std::max(room_to_scan_, 2 * pg::most_pinned_ahead(concurrency));
    const int length =
        std::clamp(std::max(most_useful_size(rate), room_to_scan_), servers_size_, size_);
    if (intercept::set_ring_length(strategy_, in_use_, length))
        in_use_ = length;
}

int Ring::workers_size(int workers) const
{
    const int for_workers = static_cast<int>(held_) - size_;
    return std::clamp(for_workers / std::max(workers, 1), servers_size_, size_);
}

void Ring::release()
{
    if (held_ > 0)
        pg_atomic_sub_fetch_u32(held_by_all, static_cast<int32>(std::exchange(held_, 0)));
}

} // namespace parvac::io
