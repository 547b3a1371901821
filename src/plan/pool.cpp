#include <algorithm>

#include "parvac/budget/latest_settings.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/background_worker.hpp"
#include "parvac/plan/pool.hpp"

namespace parvac::plan
{
namespace
{

LWLock *pool_lock;
int *held_by_all;
int held_here;
pg_atomic_uint32 *slots_for_tables;

int spare_slots()
{
    if (!budget::latest_settings().pool_is_default)
        return max_worker_processes;
    return pg::count_free_worker_slots() - options::spared_worker_slots -
           static_cast<int>(pg_atomic_read_u32(slots_for_tables));
}

} // namespace

const pg::SharedRegion pool_region = {
    "parvac pool",
    [](pg::Carver &carver) {
        held_by_all = carver.take_one<int>();
        slots_for_tables = carver.take_one<pg_atomic_uint32>();
    },
    [](LWLock *region_lock) {
        pool_lock = region_lock;
        pg_atomic_init_u32(slots_for_tables, 0);
    },
};

int slots_for_autovacuum()
{
    return std::max(spare_slots(), 0);
}

bool owes_slot()
{
    return spare_slots() < 0;
}

void reserve_slot_for_table(bool wanted)
{
    pg_atomic_write_u32(slots_for_tables, wanted ? 1 : 0);
}

void launch_pool_workers(ParallelContext *context)
{
    pg::locked(pool_lock, LW_EXCLUSIVE, [&] {
        ReinitializeParallelWorkers(context, std::min(context->nworkers, slots_for_autovacuum()));
        LaunchParallelWorkers(context);
    });
}

bool launch_leaving(int slots, BackgroundWorker &worker, BackgroundWorkerHandle **handle)
{
    bool launched = false;
    pg::locked(pool_lock, LW_EXCLUSIVE, [&] {
        launched = pg::count_free_worker_slots() > slots &&
                   RegisterDynamicBackgroundWorker(&worker, handle);
    });
    return launched;
}

int take_pool_places(int wanted)
{
    const int limit = budget::latest_settings().pool_limit;
    int taken = 0;
    pg::locked(pool_lock, LW_EXCLUSIVE, [&] {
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
    pg::locked(pool_lock, LW_EXCLUSIVE, [&] {
        *held_by_all -= held_here - kept;
        held_here = kept;
    });
}

} // namespace parvac::plan
