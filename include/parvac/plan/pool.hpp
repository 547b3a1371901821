// The count of workers that all autovacuums hold together. A place is taken before its worker is
// launched, and given back by the leader once that worker has exited.
//
// Also who may take which of the server's worker slots.
//
// Locking: one LWLock covers the count, and each launch with the look at the slots before it.
#pragma once

#include "parvac/pg/memory.hpp"

extern "C" {
#include "access/parallel.h"
}

namespace parvac::plan
{

extern const pg::SharedRegion pool_region;

// How many workers an autovacuum may launch now. With the default pool, that leaves slots free
// for others, also where those have taken some.
int slots_for_autovacuum();

// Whether an autovacuum's worker should leave, because its slot is one of those.
bool owes_slot();

// For the supervisor: whether a table waits for a slot, which then goes before an index.
void reserve_slot_for_table(bool wanted);

// Launches no more of an autovacuum's workers than it has slots for.
void launch_pool_workers(ParallelContext *context);

// False, unless more than so many slots are free.
bool launch_leaving(int slots, BackgroundWorker &worker, BackgroundWorkerHandle **handle);

// Takes as many of the wanted places as are free, without waiting, and returns that number.
int take_pool_places(int wanted);

// Gives back what this process holds beyond a number of places.
void keep_pool_places(int kept);

} // namespace parvac::plan
