#include <algorithm>
#include <optional>
#include <utility>

#include "parvac/budget/delay_loop.hpp"
#include "parvac/budget/latest_settings.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/progress.hpp"

extern "C" {
#include "access/parallel.h"
#include "access/xact.h"
#include "storage/latch.h"
#include "utils/wait_event.h"
}

namespace parvac::budget
{
namespace
{

using model::Duration;
using model::Time;

// This process's part in a table's vacuum.
struct Participation {
    Tab *tab = nullptr;
    int leader = 0;
    pg::FreezeHorizon horizon;
    Spend spend;
    Time next_tick;
    // The server adds the sleep that is in progress to its delay time by itself.
    Duration timed_by_server{};
    void (*tick_function)(void *) = nullptr;
    void *tick_argument = nullptr;
};

Participation current;

// What ANALYZE could not pay while it had buffers locked. Its transaction's end forgives it: a
// cancel in a sleep there would lose the statistics, after the table was counted as analyzed.
std::uint64_t arrears;
bool charged_in_transaction;

std::uint64_t take_balance()
{
    return std::max(std::exchange(VacuumCostBalance, 0), 0);
}

void report_delay_time()
{
    if (!IsParallelWorker())
        pg::report_delay_time(current.tab->spend().asleep - current.timed_by_server);
}

// The server checks only between indexes, and in the leader.
void check_failsafe()
{
    if (!current.tab->is_exempt() && current.horizon.failsafe_is_due())
        exempt_claim(current.leader);
}

void keep_up(Time now)
{
    apply_held_reload();
    if (now < current.next_tick)
        return;
    current.next_tick = now + tick_interval;

    check_failsafe();
    if (current.tick_function != nullptr)
        current.tick_function(current.tick_argument);
    report_delay_time();
}

// Rounds up to a millisecond; the excess becomes credit.
void sleep_on_latch(Duration time)
{
    (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                    std::chrono::ceil<std::chrono::milliseconds>(time).count(),
                    WAIT_EVENT_VACUUM_DELAY);
    ResetLatch(MyLatch);
}

void sleep_exactly(Duration time)
{
    const timespec length = pg::to_timespec(time);
    pgstat_report_wait_start(WAIT_EVENT_VACUUM_DELAY);
    clock_nanosleep(CLOCK_MONOTONIC, 0, &length, nullptr);
    pgstat_report_wait_end();
}

// Waits until a ticket is granted, but with a limit no longer than that. Returns what is still
// owed. After each slice of sleep, calls slept(length, now).
template <typename Slept>
std::uint64_t wait_for(Tab &tab, std::uint64_t ticket, Time now, std::optional<Duration> limit,
                       const Slept &slept)
{
    const Time start = now;
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        const std::uint64_t owed = tab.owed(ticket, now);
        if (owed == 0)
            return 0;

        // At the top rate, since the others may leave their shares unused.
        const auto slice = std::chrono::ceil<Duration>(std::min<model::Seconds>(
            tab.top_rate().time_for(static_cast<model::Cost>(owed)), tick_interval));
        if (!limit) {
            sleep_on_latch(slice);
        } else {
            const Duration left = start + *limit - now;
            if (left <= Duration::zero() || InterruptPending != 0)
                return owed;
            sleep_exactly(std::min(slice, left));
        }

        const Time before = std::exchange(now, pg::now());
        slept(now - before, now);
    }
}

void pay_for_vacuum(std::optional<Duration> limit, bool timed_by_server)
{
    const std::uint64_t cost = take_balance();
    current.spend.cost += static_cast<std::int64_t>(cost);
    const std::uint64_t ticket = current.tab->charge(cost);

    const Time start = pg::now();
    keep_up(start);
    wait_for(*current.tab, ticket, start, limit, [&](Duration length, Time now) {
        current.tab->add_sleep(length);
        current.spend.asleep += length;
        if (timed_by_server)
            current.timed_by_server += length;
        keep_up(now);
    });
    report_delay_time();
    current.timed_by_server = Duration::zero();
}

// Nothing, where autovacuum is at a table that cannot be told, and so may have a rate of its own.
std::optional<CostSource> source_between_tables()
{
    if (!pg::is_autovacuum())
        return CostSource::for_manual_vacuum();

    // ANALYZE has it open, so this reads no catalog under the buffer lock.
    const Oid relid = pg::table_being_analyzed();
    Relation table = OidIsValid(relid) ? RelationIdGetRelation(relid) : nullptr;
    if (table == nullptr)
        return std::nullopt;
    const CostSource source = CostSource::for_autovacuum(table);
    RelationClose(table);
    return source;
}

// ANALYZE and the like tell nobody when they end, so their claim lasts for one sleep.
void pay_between_tables(const CostSource &source, std::optional<Duration> limit)
{
    // The balance of VACUUM (FULL, ANALYZE) still holds the rewrite, which is free. The server
    // forgives it by never sleeping for more than four delays.
    if (!std::exchange(charged_in_transaction, true))
        VacuumCostBalance = std::min(VacuumCostBalance, 4 * pg::working_cost_limit());

    Tab &tab = open_claim(ClaimKind::between_tables, source, 1);
    const std::uint64_t ticket = tab.charge(std::exchange(arrears, 0) + take_balance());
    pg::on_error([&] { arrears = wait_for(tab, ticket, pg::now(), limit, [](Duration, Time) {}); },
                 close_claim);
    close_claim();
}

void at_transaction_event(XactEvent /*event*/, void * /*argument*/)
{
    arrears = 0;
    charged_in_transaction = false;
    // FATAL skips error handlers. A table's claim is ended by its run.
    if (current.tab == nullptr)
        close_claim();
}

void participate(Tab &tab, int leader, const pg::FreezeHorizon &horizon)
{
    current = {};
    current.tab = &tab;
    current.leader = leader;
    current.horizon = horizon;
}

} // namespace

void install_delay_loop()
{
    RegisterXactCallback(at_transaction_event, nullptr);
}

void begin_vacuum(Relation table, double weight)
{
    const CostSource source =
        pg::is_autovacuum() ? CostSource::for_autovacuum(table) : CostSource::for_manual_vacuum();
    participate(open_claim(ClaimKind::table, source, weight), pg::backend_number(),
                pg::FreezeHorizon::of(table));
    start_metering();
    check_failsafe();
}

VacuumBill current_bill()
{
    VacuumBill bill{current.tab->spend(), failsafe_fired()};
    bill.spend.cost += VacuumCostBalance;
    return bill;
}

void end_vacuum()
{
    current = {};
    stop_metering();
    close_claim();
}

Invitation invite_workers()
{
    return {current.leader, Pace::current(), current.horizon};
}

void join_vacuum(const Invitation &invitation)
{
    participate(Tab::of(invitation.leader), invitation.leader, invitation.horizon);
    pg::stop_sending_delay_time();
    start_metering_worker(invitation.pace);
}

void settle()
{
    if (!failsafe_fired())
        pay_for_vacuum(std::nullopt, false);
}

void tick()
{
    current.next_tick = {};
    keep_up(pg::now());
}

void on_tick(void (*function)(void *), void *argument)
{
    current.tick_function = function;
    current.tick_argument = argument;
}

Spend process_spend()
{
    Spend spend = current.spend;
    spend.cost += VacuumCostBalance;
    return spend;
}

model::Rate top_rate()
{
    return current.tab->top_rate();
}

// While metering, nothing but the server's own failsafe turns VacuumCostActive off.
bool failsafe_fired()
{
    return current.tab->is_exempt() || !VacuumCostActive;
}

bool handle_delay(std::chrono::nanoseconds asked)
{
    // The cost is the balance. The sleep that the server asks for is capped, so says too little.
    const std::optional<Duration> limit =
        INTERRUPTS_CAN_BE_PROCESSED() ? std::nullopt : std::optional(asked);

    if (current.tab != nullptr) {
        pay_for_vacuum(limit, true);
        leave_delay(top_rate().is_limited());
        return true;
    }

    // The server's own parallel vacuum has taken the balance already.
    if (VacuumSharedCostBalance != nullptr || !latest_settings().enabled)
        return false;
    const std::optional<CostSource> source = source_between_tables();
    if (source)
        pay_between_tables(*source, limit);
    return source.has_value();
}

} // namespace parvac::budget
