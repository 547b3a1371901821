// The count of workers that all autovacuums hold together. A place is taken before its worker is
// launched, and given back by the leader once that worker has exited.
//
// Locking: one LWLock covers the count.
#pragma once

#include "parvac/pg/memory.hpp"

namespace parvac::plan
{

extern const pg::SharedRegion pool_region;

// How many workers an autovacuum may launch now. With the default pool, that leaves slots free
// for others, also where those have taken some.
int slots_for_autovacuum();

// Takes as many of the wanted places as are free, without waiting, and returns that number.
int take_pool_places(int wanted);

// Gives back what this process holds beyond a number of places.
void keep_pool_places(int kept);

} // namespace parvac::plan
