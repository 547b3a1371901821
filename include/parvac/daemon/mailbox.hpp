// Carries a census's report to the supervisor, piece by piece through a buffer in the main shared
// memory, which cannot be refused. The supervisor never waits for a census.
//
// Locking: one LWLock covers it all.
#pragma once

#include <cstdint>
#include <span>

#include "parvac/daemon/quiet_worker.hpp"
#include "parvac/model/units.hpp"
#include "parvac/pg/memory.hpp"

namespace parvac::daemon
{

extern const pg::SharedRegion mailbox_region;

// Only the census with the latest ticket can post: an earlier one may have outlived its supervisor.
using Ticket = std::uint64_t;

struct Delivery {
    std::span<char> bytes;
    std::size_t received = 0;
    model::Duration processor_time{};
    WorkerFailure failure = WorkerFailure::interrupted; // should it not be complete

    [[nodiscard]] bool is_complete() const { return !bytes.empty() && received == bytes.size(); }
};

// For the supervisor, whose latch is set whenever there is something to collect.
Ticket open_mailbox();
void collect(Delivery &delivery, MemoryContext context);

// For a census. It gives up if the supervisor does not collect.
void post(Ticket ticket, std::span<const char> bytes, model::Duration processor_time);
void post_failure(Ticket ticket, WorkerFailure failure);

} // namespace parvac::daemon
