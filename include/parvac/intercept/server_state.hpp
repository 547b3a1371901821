// The server's variables that parvac writes, apart from the cost delay's (metering.hpp). Each
// belongs to the calling process.
#pragma once

#include <cstdint>

#include "parvac/pg/buffers.hpp"
#include "parvac/pg/vacuum.hpp"

namespace parvac::intercept
{

// While the row in pg_stat_progress_vacuum is frozen, the server's writes to it are ignored: this
// turns track_activities off. Thawing says whether it was frozen.
void freeze_progress();
bool thaw_progress();

// Puts another process's I/O time into this one's report; a negative one takes it out again.
void add_io_time(const pg::IoTime &time);

// Takes looks at the visibility map out of the vacuum's cost and report. Each counts as a hit: a
// page that parvac has read is then a hit for the server, which would else have read it.
void refund_hits(std::int64_t count, bool local_buffers);

// A ring of so many pages; null for 0.
BufferAccessStrategy make_ring(int pages);

// Sets up a process of parvac's own.
void become_index_worker(model::RunKind leader, const char *query, int work_mem_kb);

} // namespace parvac::intercept
