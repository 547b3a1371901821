// What background workers need beyond the server's interface for them.
#pragma once

#include "parvac/pg/server.hpp"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace parvac::pg
{

// A worker that runs a function of this library once, and connects to no database.
BackgroundWorker describe_worker(const char *type, const char *function);

// How many more workers could be registered now.
int count_free_worker_slots();

// Gives a worker without a connection a row in pg_stat_activity. It still receives neither
// invalidations nor barriers, so nobody ever waits for it. Not before the statistics are loaded.
void appear_in_activity();

} // namespace parvac::pg
