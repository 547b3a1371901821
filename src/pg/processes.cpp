#include <algorithm>
#include <span>

#include "parvac/pg/processes.hpp"

extern "C" {
#include "postmaster/autovacuum.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/wait_event.h"
}

namespace parvac::pg
{

ProcessFacts ProcessFacts::of(int pid)
{
    const PGPROC *process = BackendPidGetProc(pid);
    return process != nullptr ? ProcessFacts{process->statusFlags, process->databaseId}
                              : ProcessFacts{};
}

bool ProcessFacts::is_autovacuum() const
{
    return (flags & PROC_IS_AUTOVACUUM) != 0;
}

ClientState ClientState::of(int backend_number)
{
    const volatile PGPROC &proc = ProcGlobal->allProcs[backend_number];
    const int pid = proc.procLatch.owner_pid;
    const PGPROC *leader = proc.lockGroupLeader;
    const volatile PGPROC &session = leader != nullptr ? *leader : proc;
    if (pid == 0 || session.procgloballist != &ProcGlobal->freeProcs ||
        (session.statusFlags & PROC_IN_VACUUM) != 0)
        return {};

    // Behind nearly every long wait for an LWLock is one for WAL or for a page.
    const uint32 event = proc.wait_event_info;
    const uint32 event_class = event & 0xff000000;
    if (event_class == PG_WAIT_IO || event_class == PG_WAIT_LWLOCK ||
        event == WAIT_EVENT_BUFFER_IO || event == WAIT_EVENT_SYNC_REP)
        return {Doing::storage_wait, pid};
    return {event == 0 ? Doing::work : Doing::other, pid};
}

bool has_free_autovacuum_worker()
{
    // A process owns its latch from its start to its end; its pid stays behind on some versions.
    const auto is_worker = [](const PGPROC &proc) {
        return proc.procgloballist == &ProcGlobal->autovacFreeProcs &&
               (proc.statusFlags & PROC_IS_AUTOVACUUM) != 0 && proc.procLatch.owner_pid != 0;
    };
    return std::ranges::count_if(std::span(ProcGlobal->allProcs, MaxBackends), is_worker) <
           autovacuum_max_workers;
}

bool waits_for_catalog(int pid)
{
    const PGPROC *proc = BackendPidGetProc(pid);
    const uint32 event = proc != nullptr ? proc->wait_event_info : 0;
    return event == (PG_WAIT_LOCK | LOCKTAG_RELATION) || event == (PG_WAIT_LOCK | LOCKTAG_OBJECT);
}

} // namespace parvac::pg
