// The heap pages that a vacuum's leader will come to next, for its reader to load.
//
// The leader prunes a page only if nobody else has it pinned. So the invariant: **the leader goes
// on to a page only when the reader has let go of it, and will not take it again.**
//
//   entries   ... 40  41  42  43 ... 49  50 ... 72  73
//                     ^ passed           ^ reading   ^ queued
//
// Entry 41 is the first beyond the leader's page, and the leader may come to it before it looks
// here again. It waits while `reading` is 41 or less, and the reader takes no entry that close.
// Each writes its own counter before it reads the other's, so one of them sees a collision.
//
// Locking: none. Each field has one writer, but for `readers`. A reader uses the queue only while
// it is counted there and holds the current ticket, and the leader opens it only with none counted.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "parvac/pg/memory.hpp"
#include "parvac/pg/vacuum.hpp"

extern "C" {
#include "executor/instrument.h"
#include "storage/condition_variable.h"
}

namespace parvac::io
{

extern const pg::SharedRegion read_queue_region;

class ReadQueue
{
public:
    using Ticket = std::uint64_t;

    struct Loads {
        std::int64_t hits = 0;
        std::int64_t misses = 0;
    };

    static constexpr int length = 256 * 1024 / BLCKSZ;

    static ReadQueue &of(int leader);
    void initialize();

    // For the leader.

    // Empties the queue for a new reader. Nothing, if the last one has yet to go.
    std::optional<Ticket> open();
    // Sends the reader away, without waiting. Raises no error.
    void close();
    [[nodiscard]] bool is_full();
    void push(BlockNumber block);
    // Returns when the leader may go on from this page to the next one queued.
    void pass(BlockNumber block);
    [[nodiscard]] bool reader_has_left();
    [[nodiscard]] Loads loads();

    // For the reader, which calls leave() in the end whatever enter() said.

    bool enter(Ticket ticket);
    // Waits for a page to load. Nothing, once the queue is closed.
    std::optional<BlockNumber> take(Ticket ticket);
    void let_go(const Loads &so_far);
    void leave(bool entered);

    // Filled by a reader before it leaves.
    BufferUsage buffer_usage{};
    WalUsage wal_usage{};
    pg::IoTime io_time;

private:
    bool claim(std::uint64_t entry);
    void drop_claim();

    // The leader's. The ticket is odd while the queue is open.
    pg_atomic_uint64 ticket_{};
    pg_atomic_uint64 passed_{};
    pg_atomic_uint64 queued_{};
    std::array<BlockNumber, length> blocks_{};
    ConditionVariable refilled_{};

    // The reader's.
    std::uint64_t next_ = 0;
    pg_atomic_uint64 reading_{};
    pg_atomic_uint64 hits_{};
    pg_atomic_uint64 misses_{};
    pg_atomic_uint32 left_{};
    ConditionVariable dropped_{};

    pg_atomic_uint32 readers_{};
};

} // namespace parvac::io
