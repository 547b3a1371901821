#include <algorithm>

#include "parvac/daemon/mailbox.hpp"
#include "parvac/pg/clock.hpp"

extern "C" {
#include "storage/latch.h"
#include "utils/wait_event.h"
}

namespace parvac::daemon
{
namespace
{

constexpr std::chrono::seconds patience(5);

struct Envelope {
    Ticket ticket = 0;
    Latch *supervisor = nullptr;
    Latch *census = nullptr;
    std::size_t total = 0;
    std::size_t filled = 0;
    model::Duration processor_time{};
    WorkerFailure failure = WorkerFailure::interrupted;
};

LWLock *mailbox_lock;
Envelope *envelope;
std::span<char> buffer;

} // namespace

const pg::SharedRegion mailbox_region = {
    "parvac census",
    [](pg::Carver &carver) {
        envelope = carver.take_one<Envelope>();
        buffer = carver.take<char>(64 * 1024);
    },
    [](LWLock *region_lock) { mailbox_lock = region_lock; },
};

Ticket open_mailbox()
{
    Ticket ticket = 0;
    pg::locked(mailbox_lock, LW_EXCLUSIVE, [&] {
        ticket = envelope->ticket + 1;
        *envelope = {.ticket = ticket, .supervisor = MyLatch};
    });
    return ticket;
}

void collect(Delivery &delivery, MemoryContext context)
{
    // The census leaves a filled buffer alone, so the lock need not be held while it is copied.
    Envelope seen;
    pg::locked(mailbox_lock, LW_SHARED, [&] { seen = *envelope; });
    delivery.processor_time = seen.processor_time;
    delivery.failure = seen.failure;
    if (seen.filled == 0)
        return;

    if (delivery.bytes.empty())
        delivery.bytes = {static_cast<char *>(MemoryContextAlloc(context, seen.total)), seen.total};
    std::ranges::copy(buffer.first(seen.filled), delivery.bytes.begin() + delivery.received);
    delivery.received += seen.filled;
    pg::locked(mailbox_lock, LW_EXCLUSIVE, [] { envelope->filled = 0; });
    SetLatch(seen.census);
}

void post(Ticket ticket, std::span<const char> bytes, model::Duration processor_time)
{
    std::span<const char> rest = bytes;
    model::Time deadline = pg::now() + patience;
    for (;;) {
        bool is_wanted = false;
        pg::locked(mailbox_lock, LW_EXCLUSIVE, [&] {
            is_wanted = envelope->ticket == ticket;
            if (!is_wanted || envelope->filled != 0)
                return;
            envelope->census = MyLatch;
            envelope->total = bytes.size();
            envelope->processor_time = processor_time;
            envelope->filled = std::min(rest.size(), buffer.size());
            std::ranges::copy(rest.first(envelope->filled), buffer.begin());
            rest = rest.subspan(envelope->filled);
            deadline = pg::now() + patience;
            SetLatch(envelope->supervisor);
        });
        if (!is_wanted || rest.empty() || pg::now() > deadline)
            return;

        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 1000,
                        PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    }
}

void post_failure(Ticket ticket, WorkerFailure failure)
{
    pg::locked(mailbox_lock, LW_EXCLUSIVE, [&] {
        if (envelope->ticket == ticket)
            envelope->failure = failure;
    });
}

} // namespace parvac::daemon
