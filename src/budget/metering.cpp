// Autovacuum would undo the token delay: on 15 after every sleep, later at a reload. A reload is
// also an error in parallel mode. So on 15 a timer sets the token again, and on later versions
// SIGHUP is held for the whole table and the reload is done from here.
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <optional>
#include <utility>

#include "parvac/budget/accounts.hpp"
#include "parvac/budget/metering.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/vacuum.hpp"

extern "C" {
#include "access/xact.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
}

namespace parvac::budget
{
namespace
{

// Well above the microsecond under which pg_usleep does nothing.
constexpr double token_delay_ms = 0.012;

// How long an autovacuum on 15 runs between two charges.
constexpr model::Duration throttled_gap = std::chrono::microseconds(100);
constexpr model::Duration unthrottled_gap = std::chrono::milliseconds(10);

bool was_active;
double server_delay_ms;
int outer_balance;               // from before the table, for the next ANALYZE to pay
std::optional<int> server_limit; // while every page is charged

bool holding_reloads;
struct sigaction server_sighup;
volatile sig_atomic_t reload_held;

bool has_timer;
timer_t timer;
volatile sig_atomic_t timer_wanted;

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
    if (timer_wanted != 0) {
        if (pg::working_cost_delay() < token_delay_ms)
            pg::working_cost_delay() = token_delay_ms;
        else
            arm_timer(throttled_gap); // too early: the server has yet to undo the token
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
                errdetail("Limits will apply to this autovacuum only after each index."));
        RESUME_INTERRUPTS();
    }
    return has_timer;
}

} // namespace

Pace Pace::current()
{
    return {pg::working_cost_delay(), pg::working_cost_limit()};
}

void start_metering()
{
    if (pg::is_autovacuum()) {
        if (pg::autovacuum_reloads_mid_table)
            hold_reloads();
        else if (pg::working_cost_delay() < token_delay_ms && create_timer())
            timer_wanted = 1;
    }
    was_active = VacuumCostActive;
    outer_balance = std::exchange(VacuumCostBalance, 0);
    set_token();
}

void start_metering_worker(const Pace &pace)
{
    pg::working_cost_delay() = pace.delay_ms;
    pg::working_cost_limit() = pace.limit;
    start_metering();
}

void stop_metering()
{
    if (timer_wanted != 0) {
        timer_wanted = 0;
        arm_timer(model::Duration::zero());
    }
    pg::working_cost_delay() = server_delay_ms;
    VacuumCostBalance = outer_balance;
    // If the server's failsafe has turned it off, off it stays.
    VacuumCostActive = VacuumCostActive && was_active;
    if (holding_reloads)
        release_reloads();
}

void charge_every_page(bool wanted)
{
    if (wanted && !server_limit)
        server_limit = std::exchange(pg::working_cost_limit(), 1);
    else if (!wanted && server_limit)
        pg::working_cost_limit() = *std::exchange(server_limit, std::nullopt);
}

void apply_held_reload()
{
    if (reload_held == 0 || IsInParallelMode() || !VacuumCostActive)
        return;
    reload_held = 0;
    ProcessConfigFile(PGC_SIGHUP);

    const int balance = VacuumCostBalance;
    pg::update_working_costs();
    VacuumCostBalance = balance;
    was_active = VacuumCostActive;
    set_token();
    publish_settings();
}

void leave_delay(bool throttled)
{
    if (timer_wanted != 0)
        arm_timer(throttled ? throttled_gap : unthrottled_gap);
}

} // namespace parvac::budget
