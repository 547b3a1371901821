// The buffer rings of a large vacuum. A process flushes the WAL each time that it comes round to a
// page that it has changed, so with the server's small ring it waits every few pages.
//
// Locking: none. The pages that all larger rings hold are one atomic counter.
#pragma once

#include "parvac/model/units.hpp"
#include "parvac/pg/buffers.hpp"
#include "parvac/pg/memory.hpp"

namespace parvac::io
{

extern const pg::SharedRegion ring_region;

class Ring
{
public:
    // In pages. A vacuum of fewer keeps the server's ring.
    static constexpr int largest = 16 * 1024 * 1024 / BLCKSZ;

    Ring() = default;
    explicit Ring(BufferAccessStrategy servers);

    // For a large vacuum at up to this rate, with up to so many workers that have a ring each.
    void enlarge(model::Rate rate, int workers, bool may_have_reader);

    // For the table and each index. A scan that pins more than the ring holds would get past it.
    void keep_room_to_scan(Relation relation);

    // Has the leader use only as much of an enlarged ring as this rate needs. The rest would take
    // the clients' buffers for nothing, and slow the vacuum among them.
    void follow(model::Rate rate);

    // Raises no error.
    void release();

    [[nodiscard]] BufferAccessStrategy strategy() const { return strategy_; }

    // In pages; 0 for no ring.
    [[nodiscard]] int size() const { return size_; }
    [[nodiscard]] int in_use() const { return in_use_; }

    // For each worker of a pass, which may have more or fewer than enlarge was told.
    [[nodiscard]] int workers_size(int workers) const;

private:
    BufferAccessStrategy strategy_ = nullptr;
    int servers_size_ = 0;
    int size_ = 0;
    int in_use_ = 0;
    int scan_concurrency_ = 0;
    int room_to_scan_ = 0;
    std::uint32_t held_ = 0;
};

} // namespace parvac::io
