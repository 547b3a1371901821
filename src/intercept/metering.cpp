// Autovacuum would undo the token delay: on 15 after every sleep, later at a reload. A reload is
// also an error in parallel mode. So on 15 a timer sets the token again, and on later versions
// SIGHUP is held for the whole table and the reload is done from here.
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <optional>
#include <utility>

#include "parvac/intercept/metering.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/vacuum.hpp"

extern "C" {
#include "access/xact.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
}

namespace parvac::intercept
{
namespace
{

// Well above the microsecond under which pg_usleep does nothing.
constexpr double token_delay_ms = 0.012;

constexpr model::Duration token_retry = std::chrono::microseconds(100);
constexpr model::Duration failsafe_poll = std::chrono::milliseconds(10);

bool was_active;
double server_delay_ms;
int outer_balance;               // from before the table
int advance;                     // of the balance, which only makes the server call its sleep
std::optional<int> server_limit; // while every page is charged

bool holding_reloads;
struct sigaction server_sighup;
volatile sig_atomic_t reload_held;

bool has_timer;
timer_t timer;
volatile sig_atomic_t renewing_token;
volatile sig_atomic_t awaiting_failsafe;
volatile sig_atomic_t failsafe_outlasted;

void set_token()
{
    server_delay_ms = pg::working_cost_delay();
    pg::working_cost_delay() = std::max(server_delay_ms, token_delay_ms);
    VacuumCostActive = true;
}

void handle_signal(int number, void (*handler)(int), struct sigaction *previous)
{
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, previous);
}

void hold_reloads()
{
    handle_signal(
        SIGHUP, [](int) { reload_held = 1; }, &server_sighup);
    holding_reloads = true;
    if (ConfigReloadPending != 0) {
        ConfigReloadPending = 0;
        reload_held = 1;
    }
}

void release_reloads()
{
    sigaction(SIGHUP, &server_sighup, nullptr);
    holding_reloads = false;
    if (reload_held != 0) {
        reload_held = 0;
        ConfigReloadPending = 1;
        SetLatch(MyLatch);
    }
}

// A zero delay disarms.
void arm_timer(model::Duration delay)
{
    const itimerspec once = {{}, pg::to_timespec(delay)};
    timer_settime(timer, 0, &once, nullptr);
}

void on_timer(int /*signal*/)
{
    const int saved_errno = errno;
    if (awaiting_failsafe != 0 && !VacuumCostActive) {
        awaiting_failsafe = 0;
        failsafe_outlasted = 1;
        VacuumCostActive = true;
    }
    if (awaiting_failsafe != 0)
        arm_timer(failsafe_poll);

    if (renewing_token != 0) {
        if (pg::working_cost_delay() < token_delay_ms)
            pg::working_cost_delay() = token_delay_ms;
        else if (awaiting_failsafe == 0)
            arm_timer(token_retry); // too early: the server has yet to undo the token
    }
    errno = saved_errno;
}

// Not one of the server's timeouts: their signal sets the latch, which shortens other waits.
bool create_timer()
{
    if (has_timer)
        return true;
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGRTMIN;
    handle_signal(SIGRTMIN, on_timer, nullptr);
    has_timer = timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
    if (!has_timer) {
        // A report would act on a cancel, which the caller is not ready for.
        HOLD_INTERRUPTS();
        ereport(LOG, errmsg("parvac could not create a timer: %m"),
                errdetail("Limits and prefetching may not apply to this vacuum."));
        RESUME_INTERRUPTS();
    }
    return has_timer;
}

} // namespace

CostDelay CostDelay::current()
{
    return {server_delay_ms, server_limit.value_or(pg::working_cost_limit())};
}

void start_metering(model::RunKind kind)
{
    if (is_automatic(kind) && pg::autovacuum_reloads_mid_table)
        hold_reloads();
    else if (kind == model::RunKind::autovacuum && pg::working_cost_delay() < token_delay_ms &&
             create_timer())
        renewing_token = 1;

    was_active = VacuumCostActive;
    outer_balance = std::exchange(VacuumCostBalance, 0);
    advance = 0;
    failsafe_outlasted = 0;
    set_token();
}

void start_metering_worker(const CostDelay &leaders)
{
    pg::working_cost_delay() = leaders.delay_ms;
    pg::working_cost_limit() = leaders.limit;
    start_metering(model::RunKind::manual);
}

void stop_metering()
{
    if (renewing_token != 0 || awaiting_failsafe != 0) {
        renewing_token = 0;
        awaiting_failsafe = 0;
        arm_timer(model::Duration::zero());
    }
    pg::working_cost_delay() = server_delay_ms;
    VacuumCostBalance = outer_balance;
    // If the server's failsafe has turned it off, off it stays.
    VacuumCostActive = was_active && !server_failsafe_fired();
    if (holding_reloads)
        release_reloads();
}

std::uint64_t balance()
{
    return std::max(VacuumCostBalance - advance, 0);
}

std::uint64_t take_balance()
{
    const std::uint64_t cost = balance();
    // A refund may exceed what was spent so far.
    advance = std::max(advance - VacuumCostBalance, 0);
    VacuumCostBalance = 0;
    return cost;
}

void add_to_balance(int cost)
{
    VacuumCostBalance += cost;
}

void call_at_next_delay_point()
{
    const int lacking = std::max(pg::working_cost_limit() - VacuumCostBalance, 0);
    VacuumCostBalance += lacking;
    advance += lacking;
    if (renewing_token != 0) {
        arm_timer(awaiting_failsafe != 0 ? failsafe_poll : model::Duration::zero());
        pg::working_cost_delay() = std::max(pg::working_cost_delay(), token_delay_ms);
    }
}

void charge_every_page(bool wanted)
{
    if (wanted && !server_limit)
        server_limit = std::exchange(pg::working_cost_limit(), 1);
    else if (!wanted && server_limit)
        pg::working_cost_limit() = *std::exchange(server_limit, std::nullopt);
}

void outlast_failsafe()
{
    if (awaiting_failsafe == 0 && failsafe_outlasted == 0 && create_timer()) {
        awaiting_failsafe = 1;
        arm_timer(token_retry);
    }
}

// While metering, nothing else turns VacuumCostActive off. The timer sets the flag first.
bool server_failsafe_fired()
{
    const bool active = VacuumCostActive;
    pg_compiler_barrier();
    return !active || failsafe_outlasted != 0;
}

bool apply_held_reload()
{
    if (reload_held == 0 || IsInParallelMode())
        return false;
    reload_held = 0;
    ProcessConfigFile(PGC_SIGHUP);

    // The server's update turns the counting off for a delay of 0, which is not its failsafe, and
    // after the failsafe it insists on finding it off.
    const bool was_awaiting = awaiting_failsafe != 0;
    awaiting_failsafe = 0;
    failsafe_outlasted = server_failsafe_fired() ? 1 : 0;
    pg_compiler_barrier();
    const int counted = VacuumCostBalance;
    VacuumCostActive = false;
    pg::update_working_costs();
    VacuumCostBalance = counted;
    was_active = VacuumCostActive;
    set_token();
    if (was_awaiting)
        outlast_failsafe();
    return true;
}

void leave_delay(model::Duration gap)
{
    if (renewing_token != 0)
        arm_timer(gap);
}

} // namespace parvac::intercept
