#include <algorithm>
#include <array>
#include <utility>

#include "parvac/pg/memory.hpp"

extern "C" {
#include "storage/ipc.h"
#include "storage/proc.h"
}

namespace parvac::pg
{
namespace
{

std::array<const SharedRegion *, 32> region_array;
std::span<const SharedRegion *const> shared_regions;
shmem_request_hook_type previous_request_hook;
shmem_startup_hook_type previous_startup_hook;

std::size_t size_of(const SharedRegion &region)
{
    Carver carver;
    region.carve(carver);
    return carver.size();
}

void request()
{
    if (previous_request_hook != nullptr)
        previous_request_hook();
    for (const SharedRegion *region : shared_regions) {
        RequestAddinShmemSpace(size_of(*region));
        RequestNamedLWLockTranche(region->name, 1);
    }
}

// Runs in the postmaster, also after a crash; its children inherit the pointers.
void start_up()
{
    if (previous_startup_hook != nullptr)
        previous_startup_hook();
    for (const SharedRegion *region : shared_regions) {
        bool found = false;
        void *block = ShmemInitStruct(region->name, size_of(*region), &found);
        Carver carver(block, found ? Carver::Mode::attach : Carver::Mode::create);
        region->carve(carver);
        if (!found)
            region->initialize(&GetNamedLWLockTranche(region->name)->lock);
    }
}

} // namespace

void request_shared_regions(std::initializer_list<const SharedRegion *> regions)
{
    if (shared_regions.empty()) {
        previous_request_hook = std::exchange(shmem_request_hook, request);
        previous_startup_hook = std::exchange(shmem_startup_hook, start_up);
    }
    const std::size_t count = shared_regions.size() + regions.size();
    if (count > region_array.size())
        elog(ERROR, "too many shared regions");
    std::ranges::copy(regions, region_array.begin() + shared_regions.size());
    shared_regions = std::span(region_array).first(count);
}

bool is_preloaded()
{
    return !shared_regions.empty();
}

void require_preloaded()
{
    if (!is_preloaded())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("parvac is not preloaded"),
                errhint("Add parvac to \"shared_preload_libraries\" and restart the server."));
}

int backend_number()
{
    const auto number = static_cast<int>(MyProc - ProcGlobal->allProcs);
    Assert(number >= 0 && number < MaxBackends);
    return number;
}

} // namespace parvac::pg
