// The server goes over the heap in one process, which spends much of that time reading pages and
// writing them out. Where the index pass could have a worker, a reader does that part meanwhile.
//
// The leader tells it the pages, and keeps out of its way, at the delay point before each page.
// Autovacuum resets the cost limit that brings it there, so only manual vacuums have a reader.
#pragma once

#include "parvac/index/run_state.hpp"

namespace parvac::vacuum
{

void begin_read_ahead(const RunState &run, BufferAccessStrategy ring);

// To be called at each delay point, before its cost is paid.
void read_ahead();

// Waits for the reader to go, and so to free its worker slot and its lock. The server's store of
// dead TIDs, if given, is what the heap's next pass will go by.
//
// That lock would keep the table from being truncated. But a truncation always follows the indexes'
// cleanup: a vacuum without one has no reader, or has hit the failsafe and does not truncate.
void pause_read_ahead(void *dead_store);

// Sends the reader away. Raises no error.
void end_read_ahead();

} // namespace parvac::vacuum
