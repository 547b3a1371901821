#include <ctime>
#include <type_traits>
#include <utility>

#include <sys/select.h>

#include "parvac/intercept/import_redirect.hpp"
#include "parvac/intercept/memory_patch.hpp"
#include "parvac/intercept/redirects.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/tableam.h"
#include "utils/fmgroids.h"
#include "utils/wait_event.h"
}

namespace parvac::intercept
{
namespace
{

constexpr const char *sleep_function = pg::sleeps_in_select ? "select" : "nanosleep";

RedirectStatus status;
VacuumHandler vacuum_handler;
SampleHandler sample_handler;
DelayHandler delay_handler;
decltype(TableAmRoutine::scan_analyze_next_block) real_next_block;
void *real_sleep;
bool probe_was_called;

void vacuum_redirect(Relation table, VacuumParams *params, BufferAccessStrategy strategy)
{
    vacuum_handler(table, params, strategy);
}

// The other arguments differ between versions.
template <typename... Arguments>
bool next_block_redirect(TableScanDesc scan, Arguments... arguments)
{
    sample_handler(scan->rs_rd);
    return real_next_block(scan, arguments...);
}

bool handled_as_delay(std::chrono::nanoseconds asked)
{
    if (*my_wait_event_info != WAIT_EVENT_VACUUM_DELAY)
        return false;

    // A contended spinlock sleeps too, and inside the handler that must not look like a delay.
    pgstat_report_wait_end();
    if (delay_handler(asked))
        return true;
    pgstat_report_wait_start(WAIT_EVENT_VACUUM_DELAY);
    return false;
}

int nanosleep_redirect(const timespec *asked, timespec *remaining)
{
    if (handled_as_delay(std::chrono::seconds(asked->tv_sec) +
                         std::chrono::nanoseconds(asked->tv_nsec)))
        return 0;
    return reinterpret_cast<decltype(&nanosleep)>(real_sleep)(asked, remaining);
}

int select_redirect(int count, fd_set *read, fd_set *write, fd_set *except, timeval *asked)
{
    if (count == 0 && asked != nullptr &&
        handled_as_delay(std::chrono::seconds(asked->tv_sec) +
                         std::chrono::microseconds(asked->tv_usec)))
        return 0;
    return reinterpret_cast<decltype(&select)>(real_sleep)(count, read, write, except, asked);
}

// In place, because heap_getnext knows heap by the address of this struct.
template <typename Method>
const char *set_heap_method(Method TableAmRoutine::*method, std::type_identity_t<Method> function)
{
    auto *heap = const_cast<TableAmRoutine *>(GetHeapamTableAmRoutine());
    return patch_pointer(&(heap->*method), reinterpret_cast<void *>(function));
}

// Vacuums a table that is nothing but its access method, found as the relcache finds it.
bool vacuum_reaches_handler()
{
    RelationData table{};
    table.rd_tableam = GetTableAmRoutine(F_HEAP_TABLEAM_HANDLER);
    if (table.rd_tableam->relation_vacuum != vacuum_redirect)
        return false;

    vacuum_handler = [](Relation, VacuumParams *, BufferAccessStrategy) {
        probe_was_called = true;
    };
    probe_was_called = false;
    table_relation_vacuum(&table, nullptr, nullptr);
    return probe_was_called;
}

// Runs the server's own delay point with a balance that is due.
bool delay_reaches_handler()
{
    delay_handler = [](std::chrono::nanoseconds) { return probe_was_called = true; };
    probe_was_called = false;

    const double delay = std::exchange(pg::working_cost_delay(), 1);
    const int limit = std::exchange(pg::working_cost_limit(), 1);
    VacuumCostActive = true;
    VacuumCostBalance = 1;
    pg::vacuum_delay_point();
    VacuumCostActive = false;
    VacuumCostBalance = 0;
    pg::working_cost_limit() = limit;
    pg::working_cost_delay() = delay;
    return probe_was_called;
}

const char *redirect_vacuum()
{
    // The dead set reads heap_vacuum_rel's own store of TIDs, so nothing may stand in between.
    if (GetHeapamTableAmRoutine()->relation_vacuum != heap_vacuum_rel)
        return "another extension has replaced heap's vacuum";
    if (const char *failure = set_heap_method(&TableAmRoutine::relation_vacuum, vacuum_redirect))
        return failure;
    real_next_block = GetHeapamTableAmRoutine()->scan_analyze_next_block;
    if (const char *failure =
            set_heap_method(&TableAmRoutine::scan_analyze_next_block, next_block_redirect))
        return failure;
    return vacuum_reaches_handler() ? nullptr : "a test vacuum did not reach parvac";
}

const char *redirect_delay()
{
    real_sleep = find_imported_function(sleep_function);
    if (real_sleep == nullptr)
        return "the C library's sleep function was not found";
    void *target = pg::sleeps_in_select ? reinterpret_cast<void *>(select_redirect)
                                        : reinterpret_cast<void *>(nanosleep_redirect);
    if (const char *failure = redirect_import(sleep_function, target))
        return failure;
    return delay_reaches_handler() ? nullptr : "a test delay did not reach parvac";
}

void remove_redirects()
{
    // Should the system refuse this too, what stays in place passes every call on.
    vacuum_handler = heap_vacuum_rel;
    sample_handler = [](Relation) {};
    delay_handler = [](std::chrono::nanoseconds) { return false; };

    if (GetHeapamTableAmRoutine()->relation_vacuum == vacuum_redirect)
        set_heap_method(&TableAmRoutine::relation_vacuum, heap_vacuum_rel);
    if (real_next_block != nullptr)
        set_heap_method(&TableAmRoutine::scan_analyze_next_block, real_next_block);
    if (real_sleep != nullptr)
        redirect_import(sleep_function, real_sleep);
}

} // namespace

void install_redirects(VacuumHandler on_vacuum, SampleHandler on_sample, DelayHandler on_delay)
{
    status.vacuum_failure = redirect_vacuum();
    status.delay_failure = redirect_delay();
    status.active = status.vacuum_failure == nullptr && status.delay_failure == nullptr;
    if (status.active) {
        vacuum_handler = on_vacuum;
        sample_handler = on_sample;
        delay_handler = on_delay;
        return;
    }

    remove_redirects();
    ereport(WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("parvac is inactive because a self-test failed"),
            status.vacuum_failure != nullptr
                ? errdetail("The vacuum hook failed: %s.", status.vacuum_failure)
                : errdetail("The delay hook failed: %s.", status.delay_failure),
            errhint("The server vacuums as it does without parvac."));
}

const RedirectStatus &redirect_status()
{
    return status;
}

} // namespace parvac::intercept
