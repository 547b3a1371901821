#include <algorithm>
#include <utility>

#include <sched.h>

#include "parvac/budget/payer.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/progress.hpp"

extern "C" {
#include "access/parallel.h"
#include "access/xact.h"
#include "storage/latch.h"
#include "storage/pmsignal.h"
#include "utils/wait_event.h"
}

namespace parvac::budget
{
namespace
{

using model::Duration;
using model::RunKind;
using model::Time;

// The server adds up the small tables of one statement. To autovacuum, each table is a statement.
std::uint64_t &waived_in_statement()
{
    static TimestampTz statement;
    static std::uint64_t cost;
    if (statement != GetCurrentStatementStartTimestamp()) {
        statement = GetCurrentStatementStartTimestamp();
        cost = 0;
    }
    return cost;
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

} // namespace

void Payer::begin(Relation table, RunKind kind, Command command, double weight)
{
    const CostSource source =
        is_automatic(kind) ? CostSource::for_autovacuum(table) : CostSource::for_manual_vacuum();
    // The server does not throttle the ANALYZE that follows a vacuum's failsafe.
    const bool follows_failsafe =
        command == Command::analyze && !VacuumCostActive && pg::working_cost_delay() > 0;

    *this = {};
    tab_ = &open_claim(source, weight,
                       kind == RunKind::manual && command == Command::analyze
                           ? UnderCeiling::if_throttled
                           : UnderCeiling::always);
    leader_ = pg::backend_number();
    kind_ = kind;
    command_ = command;
    horizon_ = pg::FreezeHorizon::of(table);
    may_be_small_ = command == Command::vacuum;
    wal_seen_ = pgWalUsage.wal_bytes;
    if (follows_failsafe)
        exempt_claim(leader_);
    intercept::start_metering(kind);
    check_ages();
}

void Payer::end()
{
    take_wal();
    intercept::stop_metering();
    close_claim();
    tab_ = nullptr;
}

Invitation Payer::invite_workers()
{
    may_be_small_ = false;
    return {leader_, kind_, intercept::CostDelay::current(), horizon_};
}

void Payer::join(const Invitation &invitation)
{
    tab_ = &Tab::of(invitation.leader);
    leader_ = invitation.leader;
    kind_ = invitation.kind;
    horizon_ = invitation.horizon;
    wal_seen_ = pgWalUsage.wal_bytes;
    intercept::start_metering_worker(invitation.cost_delay);
}

bool Payer::is_small() const
{
    return may_be_small_ && waived_in_statement() + uncharged() <
                                static_cast<std::uint64_t>(intercept::CostDelay::current().limit);
}

bool Payer::pays_for_wal() const
{
    if (!has_wal_ceiling())
        return false;
    const Standing standing = tab_->standing();
    return !standing.is_exempt && !standing.is_above_ceiling;
}

bool Payer::is_throttled() const
{
    return top_rate().is_limited() || pays_for_wal();
}

model::Rate Payer::for_workers(model::Rate rate) const
{
    const model::Rate top = top_rate();
    const model::Rate plain = tab_->plain_rate();
    if (boost() == Boost::crowded && plain < top && top.is_limited())
        rate.per_second *= plain.per_second / top.per_second;
    return rate;
}

bool Payer::has_outrun_plain_rate(Time now)
{
    const std::int64_t cost = tab_->spend().cost;
    const auto spent = static_cast<model::Cost>(cost - std::exchange(gauged_cost_, cost));
    const Duration time = now - std::exchange(gauged_at_, now);
    if (boost() != Boost::crowded) {
        lead_ = 0;
        return false;
    }
    // Summed, so that a slow flush is made up for before the next.
    const model::Rate plain = for_workers(tab_->fair_rate());
    lead_ = std::clamp(lead_ + spent - plain.over(time), -plain.per_second, plain.per_second);
    return lead_ > 0;
}

std::uint64_t Payer::take_wal()
{
    const std::uint64_t bytes =
        pgWalUsage.wal_bytes - std::exchange(wal_seen_, pgWalUsage.wal_bytes);
    count_wal(bytes);
    return bytes;
}

Debt Payer::charge(std::optional<Duration> limit)
{
    held_back_ += intercept::take_balance();
    may_be_small_ = is_small();
    if (may_be_small_)
        return {};

    wal_debt_.uncharged += static_cast<double>(take_wal());
    spend_.cost += static_cast<std::int64_t>(held_back_);
    return {tab_->charge(std::exchange(held_back_, 0)),
            limit ? std::optional(pg::now() + *limit) : std::nullopt};
}

bool Payer::sleep_towards(const Debt &debt)
{
    CHECK_FOR_INTERRUPTS();
    const Time start = pg::now();
    const std::uint64_t owed = tab_->owed(debt.ticket, start);
    if (!pays_for_wal())
        wal_debt_ = {};
    const model::Seconds for_wal = wal_debt_.pay(start);
    in_arrears_ = owed > 0 || for_wal.count() > 0;
    if (!in_arrears_)
        return false;

    // At the top rate, since the others may leave their shares unused.
    const model::Seconds for_cost = tab_->top_rate().time_for(static_cast<model::Cost>(owed));
    const auto slice = std::chrono::ceil<Duration>(
        std::min<model::Seconds>(std::max(for_cost, for_wal), tick_interval));
    if (!debt.deadline)
        sleep_on_latch(slice);
    else if (start < *debt.deadline && InterruptPending == 0 && PostmasterIsAlive())
        sleep_exactly(std::min(slice, *debt.deadline - start));
    else
        return false;

    const Duration length = pg::now() - start;
    tab_->add_sleep(length,
                    for_wal > for_cost ? model::SleepCause::wal_rate : tab_->standing().held_by);
    spend_.asleep += length;
    sleeps_++;
    return true;
}

bool Payer::gives_way() const
{
    const Standing standing = tab_->standing();
    const bool is_urgent =
        standing.risk.is_favored || standing.risk.nears_failsafe || standing.is_exempt;
    return standing.boost != Boost::none && !is_urgent;
}

// A client that wakes on this core would else wait for the end of the time slice. Other programs
// may keep the core much longer, so on average half of the server's own sleeps is all they get.
void Payer::give_way(Duration servers_sleep)
{
    if (!gives_way())
        return;
    given_in_advance_ = std::max(given_in_advance_ - servers_sleep / 2, Duration::zero());
    if (given_in_advance_ > Duration::zero())
        return;
    const Time start = pg::now();
    sched_yield();
    given_in_advance_ = pg::now() - start;
    time_given_away_ += given_in_advance_;
}

void Payer::waive_as_the_server_would()
{
    if (is_small())
        waived_in_statement() += uncharged();
    else if (command_ == Command::vacuum)
        return;
    may_be_small_ = false;
    waive_account();
}

void Payer::check_ages()
{
    // The server checks only now and then, and in the leader.
    if (command_ == Command::vacuum && (failsafe_fired() || horizon_.failsafe_is_due())) {
        if (!tab_->standing().is_exempt)
            exempt_claim(leader_);
        if (!IsParallelWorker())
            intercept::outlast_failsafe();
    }

    // Asleep, an autovacuum keeps a worker from the old tables, and an ANALYZE keeps its snapshot.
    if (is_automatic(kind_) || command_ == Command::analyze) {
        const bool at_risk = pg::FreezeHorizon::of_cluster().failsafe_is_due();
        if (at_risk != tab_->standing().has_own_limits_lifted)
            lift_own_limits(leader_, at_risk);
    }
}

void Payer::report_delay_time(Duration timed_by_server) const
{
    if (command_ == Command::vacuum && !IsParallelWorker())
        pg::report_delay_time(tab_->spend().asleep - timed_by_server);
}

Spend Payer::own_spend() const
{
    Spend spend = spend_;
    spend.cost += static_cast<std::int64_t>(uncharged());
    return spend;
}

Spend Payer::total_spend() const
{
    Spend spend = tab_->spend();
    spend.cost += static_cast<std::int64_t>(uncharged());
    return spend;
}

bool Payer::failsafe_fired() const
{
    return tab_->standing().is_exempt || intercept::server_failsafe_fired();
}

} // namespace parvac::budget
