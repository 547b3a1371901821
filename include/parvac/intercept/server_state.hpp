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

// Puts another process's usage into this one's, for the server's report.
void add_io_time(const pg::IoTime &time);
void add_usage(pg::Usage &workers);

// Takes out again what the workers have put into the cumulative statistics themselves. The WAL
// stays in a manual vacuum's, as after the server's own parallel vacuum: pg_stat_statements counts
// it.
void remove_usage(const pg::Usage &workers, model::RunKind kind);

// Takes looks at the visibility map out of the vacuum's cost and report. Each counts as a hit: a
// page that parvac has read is then a hit for the server, which would else have read it.
void refund_hits(std::int64_t count, bool local_buffers);

// The kernel writes pages back half a minute late, when nobody can tell whose they were. This has
// it begin at once, unless backend_flush_after does already.
void write_back_early(bool early);

// A ring of so many pages; null for 0.
BufferAccessStrategy make_ring(int pages);

// Changes how many pages a ring of make_ring's goes round, up to as many as it was made with.
// False if the ring does not have the length that the caller believes.
bool set_ring_length(BufferAccessStrategy ring, int from, int to);

// Sets up a process of parvac's own.
void become_index_worker(model::RunKind leader, const char *query, int work_mem_kb);
void become_reader(Oid role, Oid database, bool times_io);

} // namespace parvac::intercept
