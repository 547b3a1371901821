#include <limits>

#include "parvac/io/read_queue.hpp"

extern "C" {
#include "utils/wait_event.h"
}

namespace parvac::io
{
namespace
{

constexpr std::uint64_t no_entry = std::numeric_limits<std::uint64_t>::max();

// A reader this close to the leader jumps twice as far ahead, and leaves the pages in between to
// the leader. So when loading is the slower half of the work, the two share it and neither waits.
constexpr std::uint64_t least_lead = std::max(ReadQueue::length / 4, 1);

// Waking the reader costs the leader a system call.
constexpr std::uint64_t pushes_per_wake_up = least_lead;

std::span<ReadQueue> queues; // by the leader's backend number

} // namespace

const pg::SharedRegion read_queue_region = {
    "parvac read queues",
    [](pg::Carver &carver) { queues = carver.take<ReadQueue>(MaxBackends); },
    [](LWLock * /*lock*/) {
        for (ReadQueue &queue : queues)
            queue.initialize();
    },
};

ReadQueue &ReadQueue::of(int leader)
{
    return queues[leader];
}

void ReadQueue::initialize()
{
    for (pg_atomic_uint64 *counter : {&ticket_, &passed_, &queued_, &hits_, &misses_})
        pg_atomic_init_u64(counter, 0);
    pg_atomic_init_u64(&reading_, no_entry);
    pg_atomic_init_u32(&left_, 0);
    pg_atomic_init_u32(&readers_, 0);
    ConditionVariableInit(&refilled_);
    ConditionVariableInit(&dropped_);
}

std::optional<ReadQueue::Ticket> ReadQueue::open()
{
    close(); // an error may have come between the last open() and its reader's launch
    pg_memory_barrier();
    if (pg_atomic_read_u32(&readers_) != 0)
        return std::nullopt;
    pg_memory_barrier();

    for (pg_atomic_uint64 *counter : {&passed_, &queued_, &hits_, &misses_})
        pg_atomic_write_u64(counter, 0);
    pg_atomic_write_u32(&left_, 0);
    next_ = 0;
    buffer_usage = {};
    wal_usage = {};
    io_time = {};
    return pg_atomic_add_fetch_u64(&ticket_, 1);
}

void ReadQueue::close()
{
    if (pg_atomic_read_u64(&ticket_) % 2 == 0)
        return;
    pg_atomic_add_fetch_u64(&ticket_, 1);
    ConditionVariableSignal(&refilled_);
}

bool ReadQueue::is_full()
{
    return pg_atomic_read_u64(&queued_) - pg_atomic_read_u64(&passed_) == length;
}

void ReadQueue::push(BlockNumber block)
{
    Assert(!is_full());
    const std::uint64_t entry = pg_atomic_read_u64(&queued_);
    blocks_[entry % length] = block;
    pg_write_barrier();
    pg_atomic_write_u64(&queued_, entry + 1);
    if ((entry + 1) % pushes_per_wake_up == 0)
        ConditionVariableSignal(&refilled_);
}

void ReadQueue::pass(BlockNumber block)
{
    const std::uint64_t queued = pg_atomic_read_u64(&queued_);
    std::uint64_t passed = pg_atomic_read_u64(&passed_);
    while (passed < queued && blocks_[passed % length] <= block)
        passed++;
    pg_atomic_write_u64(&passed_, passed);
    pg_memory_barrier();

    while (pg_atomic_read_u64(&reading_) <= passed)
        ConditionVariableSleep(&dropped_, PG_WAIT_EXTENSION);
    ConditionVariableCancelSleep();
    pg_memory_barrier();
}

bool ReadQueue::reader_has_left()
{
    return pg_atomic_read_u32(&left_) != 0;
}

ReadQueue::Loads ReadQueue::loads()
{
    return {static_cast<std::int64_t>(pg_atomic_read_u64(&hits_)),
            static_cast<std::int64_t>(pg_atomic_read_u64(&misses_))};
}

bool ReadQueue::enter(Ticket ticket)
{
    pg_atomic_add_fetch_u32(&readers_, 1);
    pg_memory_barrier();
    return pg_atomic_read_u64(&ticket_) == ticket;
}

std::optional<BlockNumber> ReadQueue::take(Ticket ticket)
{
    std::optional<BlockNumber> block;
    while (!block && pg_atomic_read_u64(&ticket_) == ticket) {
        CHECK_FOR_INTERRUPTS();
        const std::uint64_t passed = pg_atomic_read_u64(&passed_);
        if (next_ < passed + least_lead)
            next_ = passed + 2 * least_lead;

        if (next_ >= pg_atomic_read_u64(&queued_))
            ConditionVariableSleep(&refilled_, PG_WAIT_EXTENSION);
        else if (claim(next_))
            block = blocks_[next_++ % length];
    }
    ConditionVariableCancelSleep();
    return block;
}

bool ReadQueue::claim(std::uint64_t entry)
{
    pg_atomic_write_u64(&reading_, entry);
    pg_memory_barrier();
    if (entry > pg_atomic_read_u64(&passed_))
        return true;
    drop_claim();
    return false;
}

void ReadQueue::drop_claim()
{
    pg_atomic_exchange_u64(&reading_, no_entry);
    ConditionVariableSignal(&dropped_);
}

void ReadQueue::let_go(const Loads &so_far)
{
    pg_atomic_write_u64(&hits_, so_far.hits);
    pg_atomic_write_u64(&misses_, so_far.misses);
    drop_claim();
}

void ReadQueue::leave(bool entered)
{
    if (entered) {
        drop_claim();
        pg_atomic_write_u32(&left_, 1);
    }
    pg_atomic_sub_fetch_u32(&readers_, 1);
}

} // namespace parvac::io
