// The background worker that loads the pages of a ReadQueue. Its ring takes the place of the
// leader's, so it also writes out the pages that the leader has changed, and their WAL.
#pragma once

#include "parvac/io/read_queue.hpp"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace parvac::io
{

// Pages enough to outweigh a reader's start and end several times over.
inline constexpr BlockNumber pages_worth_a_reader = 16 * 1024 * 1024 / BLCKSZ;

// For this process's queue. Null if no worker slot is free.
BackgroundWorkerHandle *launch_reader(Relation table, int ring_size, ReadQueue::Ticket ticket);

} // namespace parvac::io
