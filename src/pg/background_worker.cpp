#include <algorithm>
#include <span>

#include "parvac/pg/background_worker.hpp"
#include "parvac/pg/library.hpp"

extern "C" {
#include "postmaster/bgworker_internals.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "storage/sinvaladt.h"
#include "utils/backend_status.h"
}

namespace parvac::pg
{
namespace
{

// The server does not declare its array of slots. It has a header of three integers, and each
// slot begins with a flag that says whether it is taken.
constexpr std::size_t slots_offset = MAXALIGN(3 * sizeof(int));

struct WorkerSlot {
    bool taken;
    pid_t pid;
    uint64 generation;
    BackgroundWorker worker;
};

std::span<const WorkerSlot> find_worker_slots()
{
    const std::size_t size = BackgroundWorkerShmemSize();
    if (size != slots_offset + max_worker_processes * sizeof(WorkerSlot))
        elog(ERROR, "unexpected size of the background worker slots: %zu", size);

    bool found = false;
    const auto *array =
        static_cast<char *>(ShmemInitStruct("Background Worker Data", size, &found));
    if (!found)
        elog(ERROR, "could not find the background worker slots");
    return {reinterpret_cast<const WorkerSlot *>(array + slots_offset),
            static_cast<std::size_t>(max_worker_processes)};
}

} // namespace

BackgroundWorker describe_worker(const char *type, const char *function)
{
    BackgroundWorker worker{};
    strlcpy(worker.bgw_name, type, sizeof worker.bgw_name);
    strlcpy(worker.bgw_type, type, sizeof worker.bgw_type);
    strlcpy(worker.bgw_library_name, library_name(), sizeof worker.bgw_library_name);
    strlcpy(worker.bgw_function_name, function, sizeof worker.bgw_function_name);
    worker.bgw_flags = BGWORKER_SHMEM_ACCESS;
    worker.bgw_start_time = BgWorkerStart_PostmasterStart;
    worker.bgw_restart_time = BGW_NEVER_RESTART;
    return worker;
}

int count_free_worker_slots()
{
    static std::span<const WorkerSlot> slots;
    if (slots.empty())
        slots = find_worker_slots();
    // A lock would not keep the answer true either.
    return static_cast<int>(std::ranges::count(slots, false, &WorkerSlot::taken));
}

void appear_in_activity()
{
    InitProcessPhase2();
#if PG_VERSION_NUM < 170000
    SharedInvalBackendInit(true); // assigns the backend ID, which picks the row
#endif
    InitializeSessionUserIdStandalone();
    pgstat_beinit();
#if PG_VERSION_NUM >= 180000
    pgstat_bestart_initial();
    pgstat_bestart_final();
#else
    pgstat_bestart();
#endif
}

} // namespace parvac::pg
