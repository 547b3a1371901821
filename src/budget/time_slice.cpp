#include <cstdint>
#include <utility>

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "parvac/budget/time_slice.hpp"

namespace parvac::budget
{
namespace
{

// Of sched_setattr(2). The kernel's header clashes with glibc's, which has it only from 2.41.
struct Scheduling {
    std::uint32_t size = sizeof(Scheduling);
    std::uint32_t policy = 0;
    std::uint64_t flags = 0;
    std::int32_t nice = 0;
    std::uint32_t priority = 0;
    std::uint64_t slice = 0;
    std::uint64_t deadline = 0;
    std::uint64_t period = 0;
};

} // namespace

void let_wakers_preempt(bool let)
{
    static bool is_letting;
    static std::uint64_t usual_slice;
    if (std::exchange(is_letting, let) == let)
        return;

    // The server never makes these calls, so a service's filter may answer them with SIGSYS.
    Scheduling own;
    if (prctl(PR_GET_SECCOMP) > 0 || syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) != 0 ||
        own.policy != SCHED_OTHER)
        return;
    if (let)
        usual_slice = own.slice;
    own.slice = let ? 2 * usual_slice : usual_slice;
    (void)syscall(SYS_sched_setattr, 0, &own, 0);
}

} // namespace parvac::budget
