#include <algorithm>
#include <utility>

#include "parvac/intercept/server_state.hpp"
#include "parvac/io/ring.hpp"

namespace parvac::io
{
namespace
{

pg_atomic_uint32 *held_by_all;

} // namespace

const pg::SharedRegion ring_region = {
    "parvac rings",
    [](pg::Carver &carver) { held_by_all = carver.take_one<pg_atomic_uint32>(); },
    [](LWLock * /*lock*/) { pg_atomic_init_u32(held_by_all, 0); },
};

Ring::Ring(BufferAccessStrategy servers) : strategy_(servers), size_(pg::ring_size_of(servers)) {}

void Ring::enlarge(std::uint64_t pages, int processes)
{
    if (size_ == 0 || pages < largest || pg::ring_size_is_configured())
        return;

    int size = 0;
    std::uint32_t held = pg_atomic_read_u32(held_by_all);
    do {
        size = std::min((NBuffers / 8 - static_cast<int>(held)) / processes, largest);
        if (size <= size_)
            return;
    } while (!pg_atomic_compare_exchange_u32(held_by_all, &held, held + size * processes));

    held_ = size * processes;
    strategy_ = intercept::make_ring(size);
    size_ = size;
    elog(DEBUG1, "parvac's ring: %d pages for each of %d processes", size, processes);
}

void Ring::release()
{
    if (held_ > 0)
        pg_atomic_sub_fetch_u32(held_by_all, static_cast<int32>(std::exchange(held_, 0)));
}

} // namespace parvac::io
