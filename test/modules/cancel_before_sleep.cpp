// Sends the process a cancel after the server's last check for interrupts and before parvac's
// sleep begins, a window that no outside signal could be sure to hit.
#include <csignal>
#include <cstring>

#include <dlfcn.h>

#include "../../src/intercept/memory_patch.cpp" // NOLINT(bugprone-suspicious-include)
#include "parvac/pg/server.hpp"

extern "C" {
#include "access/tableam.h"
#include "utils/wait_event.h"

PG_MODULE_MAGIC;
}

namespace
{

using parvac::intercept::Executable;

void *parvac_sleep;

template <typename... Arguments> int cancel_then_sleep(Arguments... arguments)
{
    if (*my_wait_event_info == WAIT_EVENT_VACUUM_DELAY) {
        elog(NOTICE, "canceling just before the sleep");
        raise(SIGINT);
    }
    return reinterpret_cast<int (*)(Arguments...)>(parvac_sleep)(arguments...);
}

#if PG_VERSION_NUM >= 160000
constexpr auto *replacement = cancel_then_sleep<const timespec *, timespec *>;
#else
constexpr auto *replacement = cancel_then_sleep<int, fd_set *, fd_set *, fd_set *, timeval *>;
#endif

bool points_into_parvac(const Executable &executable, void *pointer)
{
    Dl_info place;
    return executable.segment_at(reinterpret_cast<std::uintptr_t>(pointer), PT_LOAD) == nullptr &&
           dladdr(pointer, &place) != 0 && std::strstr(place.dli_fname, "/parvac.so") != nullptr;
}

// The server's hooks start out as zero and so are not in its file. Apart from heap's callbacks,
// that leaves one pointer into parvac: the import of the sleep.
void **find_redirected_import()
{
    const Executable executable = Executable::find();
    const void *heap_begin = GetHeapamTableAmRoutine();
    const void *heap_end = GetHeapamTableAmRoutine() + 1;
    for (const ElfW(Phdr) & segment : executable.segments) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0)
            continue;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        auto **first = reinterpret_cast<void **>(executable.base + segment.p_vaddr);
        for (void *&slot : std::span(first, segment.p_filesz / sizeof(void *))) {
            if ((&slot < heap_begin || &slot >= heap_end) && points_into_parvac(executable, slot))
                return &slot;
        }
    }
    elog(ERROR, "the server's sleep is not redirected");
}

} // namespace

PARVAC_SQL_FUNCTION(cancel_before_sleep)
{
    void **slot = find_redirected_import();
    parvac_sleep = *slot;
    if (const char *failure =
            parvac::intercept::patch_pointer(slot, reinterpret_cast<void *>(replacement)))
        elog(ERROR, "%s", failure);
    PG_RETURN_VOID();
}
