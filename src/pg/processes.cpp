#include <algorithm>
#include <span>

#include "parvac/pg/processes.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/wait_event.h"
}

namespace parvac::pg
{

// A process owns its latch from its start to its end; its pid stays behind on some versions.
int free_worker_slots()
{
    return static_cast<int>(
        std::ranges::count_if(std::span(ProcGlobal->allProcs, MaxBackends), [](const PGPROC &proc) {
            return proc.procgloballist == &ProcGlobal->bgworkerFreeProcs &&
                   proc.procLatch.owner_pid == 0;
        }));
}

bool waits_for_catalog(int pid)
{
    const PGPROC *proc = BackendPidGetProc(pid);
    const uint32 event = proc != nullptr ? proc->wait_event_info : 0;
    return event == (PG_WAIT_LOCK | LOCKTAG_RELATION) || event == (PG_WAIT_LOCK | LOCKTAG_OBJECT);
}

} // namespace parvac::pg
