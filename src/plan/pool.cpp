#include <algorithm>

#include "parvac/budget/latest_settings.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/processes.hpp"
#include "parvac/plan/pool.hpp"

namespace parvac::plan
{
namespace
{

LWLock *lock;
int *held_by_all;
int held_here;

} // namespace

const pg::SharedRegion pool_region = {
    "parvac pool",
    [](pg::Carver &carver) { held_by_all = carver.take_one<int>(); },
    [](LWLock *region_lock) { lock = region_lock; },
};

int slots_for_autovacuum()
{
    if (!budget::latest_settings().pool_is_default)
        return max_worker_processes;
    return std::max(pg::free_worker_slots() - options::spared_worker_slots, 0);
}

int take_pool_places(int wanted)
{
    const int limit = budget::latest_settings().pool_limit;
    int taken = 0;
    pg::locked(lock, LW_EXCLUSIVE, [&] {
        taken = std::clamp(limit - *held_by_all, 0, wanted);
        *held_by_all += taken;
        held_here += taken;
    });
    return taken;
}

void keep_pool_places(int kept)
{
    if (held_here <= kept)
        return;
    pg::locked(lock, LW_EXCLUSIVE, [&] {
        *held_by_all -= held_here - kept;
        held_here = kept;
    });
}

} // namespace parvac::plan
