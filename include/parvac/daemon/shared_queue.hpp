// The queue as the supervisor last published it. A queue of ordinary length is in the main shared
// memory. A longer one gets a dynamic segment, and is cut to its most urgent rows if that is
// refused.
//
// Locking: one LWLock covers it all. A segment never changes once it is published.
#pragma once

#include <optional>
#include <span>

#include "parvac/daemon/queue_row.hpp"

extern "C" {
#include "storage/dsm.h"
}

namespace parvac::daemon
{

extern const pg::SharedRegion shared_queue_region;

// For the supervisor.

void publish_conditions(const Conditions &conditions);

// Returns how many of the rows found no room.
std::size_t publish_rows(std::span<const QueueRow> rows, const Conditions &conditions);

// Keeps the oldest.
void publish_temporary_tables(std::span<monitor::TemporaryTable> tables);

std::span<const QueueRow> own_published_rows();

void withdraw_queue();

// For any process.

struct QueueSnapshot {
    Conditions conditions;
    std::span<const QueueRow> rows;
    dsm_segment *segment = nullptr;

    static QueueSnapshot take();
    void release() const;
};

// None if the table is not in the queue, or too far back in a very long one. Allocates nothing.
std::optional<TableMarks> published_marks(Oid database, Oid relid);

std::span<const monitor::TemporaryTable> published_temporary_tables();

} // namespace parvac::daemon
