#include <algorithm>
#include <bit>
#include <utility>

#include "parvac/budget/accounts.hpp"
#include "parvac/budget/wal_ledger.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/clock.hpp"

extern "C" {
#include "storage/latch.h"
#include "access/xact.h"
#include "utils/timestamp.h"
}

namespace parvac::budget
{
namespace
{

constexpr model::Duration pour_interval = std::chrono::milliseconds(1);

// Long enough for a busy supervisor, short enough for a dead one.
constexpr model::Duration pace_life = std::chrono::seconds(3);

struct Header {
    LWLock *lock = nullptr;
    pg_atomic_uint64 next_pour{}; // read without the lock
    model::Ledger ledger;
    std::size_t claim_count = 0;
    int supervisor_pid = 0;
    CostSettings supervisor_settings;
    TimestampTz supervisor_loaded_at = 0;
    TimestampTz ceiling_loaded_at = 0;
    Pace pace;
    model::Time pace_published_at{};
    Latch *idle_supervisor = nullptr;
};

// Apart, so that one vacuum's charges do not take another's cache line.
union PaddedTab {
    Tab tab;
    char padding[PG_CACHE_LINE_SIZE]; // NOLINT(*-avoid-c-arrays)
};

Header *header;
std::span<PaddedTab> tabs;
std::span<model::Claim> claim_array;
std::span<Holder> holder_array; // each beside its claim

bool has_claim;

// An account of one's own lasts for the statement, so that with many small tables neither the time
// between them nor the rounding of each one's last sleep is lost.
struct {
    TimestampTz statement = 0;
    model::Time closed_at;
    model::Cost reserve = 0;
} own_account;

model::Rate read_rate(pg_atomic_uint64 &rate)
{
    return {std::bit_cast<double>(pg_atomic_read_u64(&rate))};
}

void write_rate(pg_atomic_uint64 &target, model::Rate rate)
{
    pg_atomic_write_u64(&target, std::bit_cast<std::uint64_t>(rate.per_second));
}

std::span<model::Claim> claims()
{
    return claim_array.first(header->claim_count);
}

std::span<Holder> holders()
{
    return holder_array.first(header->claim_count);
}

Holder *find_holder(int Holder::*key, int value)
{
    const auto found = std::ranges::find(holders(), value, key);
    return found != holders().end() ? &*found : nullptr;
}

// Of two processes' values for the ceiling, the one that was read from the file later stands.
void offer_ceiling()
{
    if (MyProcPid == header->supervisor_pid || PgReloadTime >= header->ceiling_loaded_at) {
        header->ceiling_loaded_at = PgReloadTime;
        header->ledger.set_ceiling(configured_ceiling());
        set_wal_ceiling(options::max_wal_rate * 1024.0);
    }
}

// The shared account's rate is the mean of its members'. So while replica lag slows some, those
// that it spares take nine tenths of the rate into accounts of their own.
void set_apart_from_lag()
{
    const auto is_spared = [](const Holder &holder) {
        return holder.risk.nears_failsafe && holder.shares_account();
    };
    const auto unslowed = [](const Holder &holder) {
        return holder.terms({header->pace.boost}).rate.per_second;
    };
    const auto spared = static_cast<double>(std::ranges::count_if(holders(), is_spared));
    if (spared == 0 || std::ranges::none_of(holders(), [&](const Holder &holder) {
            return holder.shares_account() &&
                   holder.terms(header->pace).rate.per_second < unslowed(holder);
        }))
        return;

    for (std::size_t i = 0; i < header->claim_count; i++) {
        const Holder &holder = holder_array[i];
        model::Terms &terms = claim_array[i].terms;
        if (is_spared(holder)) {
            terms.shared = false;
            terms.rate.per_second *= 0.9 / spared;
        } else if (holder.shares_account()) {
            terms.rate = std::min(terms.rate, {unslowed(holder) / 10});
        }
    }
}

void restate_terms()
{
    for (std::size_t i = 0; i < header->claim_count; i++)
        claim_array[i].terms = holder_array[i].terms(header->pace);
    set_apart_from_lag();
    model::favor_claims_at_risk(claims());
    header->ledger.rebalance(claims());
}

Standing standing_of(const Holder &holder, const model::Claim &claim, model::Rate plain)
{
    using model::SleepCause;
    const bool has_pace = header->pace != Pace{};
    const bool lags = has_pace && claim.terms.rate < holder.terms({header->pace.boost}).rate;
    const SleepCause account = lags ? SleepCause::replica_lag : SleepCause::budget;
    const bool is_boosted = has_pace && std::min(claim.terms.rate, claim.top_rate) > plain;
    const bool is_urgent = holder.exempt || holder.risk.nears_failsafe;
    const Boost boost =
        header->pace.is_crowded && !is_urgent ? Boost::crowded : Boost::with_cores_to_spare;
    return {claim.held_by_ceiling ? SleepCause::ceiling : account,
            holder.risk,
            holder.exempt,
            holder.own_limits_lifted,
            claim.terms.above_ceiling,
            is_boosted ? boost : Boost::none};
}

// A session reloads only between statements, and a supervisor that is stopped or gone not at all.
CostSettings newer_of_supervisors_and(const CostSettings &own)
{
    return header->supervisor_loaded_at >= PgReloadTime ? header->supervisor_settings : own;
}

} // namespace

// Carries numbers between the Tabs and the model, under the lock.
class Books
{
public:
    static void clear(Tab &tab)
    {
        for (pg_atomic_uint64 *counter : {&tab.charged_, &tab.granted_, &tab.top_rate_,
                                          &tab.fair_rate_, &tab.plain_rate_, &tab.standing_})
            pg_atomic_init_u64(counter, 0);
        for (pg_atomic_uint64 &counter : tab.asleep_)
            pg_atomic_init_u64(&counter, 0);
    }

    static void pour(model::Time now)
    {
        for (std::size_t i = 0; i < header->claim_count; i++) {
            Tab &tab = Tab::of(holder_array[i].leader);
            claim_array[i].charged = static_cast<double>(pg_atomic_read_u64(&tab.charged_));
        }
        header->ledger.pour(claims(), now);
        if (now - header->pace_published_at > pace_life && header->pace != Pace{}) {
            header->pace = {};
            restate_terms();
        }
        for (std::size_t i = 0; i < header->claim_count; i++) {
            const model::Claim &claim = claim_array[i];
            Tab &tab = Tab::of(holder_array[i].leader);
            const model::Rate plain = holder_array[i].terms({}).rate;
            // A huge rate gives more credit than an integer holds.
            pg_atomic_write_u64(&tab.granted_,
                                static_cast<std::uint64_t>(std::min(claim.granted, 0x1p63)));
            pg_atomic_write_u64(&tab.standing_, std::bit_cast<std::uint64_t>(
                                                    standing_of(holder_array[i], claim, plain)));
            write_rate(tab.top_rate_, claim.top_rate);
            write_rate(tab.fair_rate_, claim.fair_rate);
            write_rate(tab.plain_rate_, plain);
        }
        pg_atomic_write_u64(&header->next_pour, (now + pour_interval).time_since_epoch().count());
    }

    // Makes a change to the holders or the ceiling. The time before it is paid on the old terms.
    template <typename Change> static void amend(const Change &change)
    {
        pg::locked(header->lock, LW_EXCLUSIVE, [&] {
            const model::Time now = pg::now();
            pour(now);
            change(now);
            restate_terms();
            pour(now);
        });
    }
};

const pg::SharedRegion accounts_region = {
    "parvac ledger",
    [](pg::Carver &carver) {
        header = carver.take_one<Header>();
        tabs = carver.take<PaddedTab>(MaxBackends);
        claim_array = carver.take<model::Claim>(MaxBackends);
        holder_array = carver.take<Holder>(MaxBackends);
    },
    [](LWLock *lock) {
        header->lock = lock;
        pg_atomic_init_u64(&header->next_pour, 0);
        for (PaddedTab &padded : tabs)
            Books::clear(padded.tab);
    },
};

Tab &Tab::of(int leader)
{
    return tabs[leader].tab;
}

std::uint64_t Tab::charge(std::uint64_t cost)
{
    return pg_atomic_add_fetch_u64(&charged_, static_cast<int64>(cost));
}

std::uint64_t Tab::owed(std::uint64_t ticket, model::Time now)
{
    if (!top_rate().is_limited())
        return 0;

    // Whoever has the lock is pouring already.
    const auto ticks = static_cast<std::uint64_t>(now.time_since_epoch().count());
    if (ticks >= pg_atomic_read_u64(&header->next_pour) &&
        LWLockConditionalAcquire(header->lock, LW_EXCLUSIVE)) {
        Books::pour(now);
        LWLockRelease(header->lock);
    }
    return ticket - std::min<std::uint64_t>(pg_atomic_read_u64(&granted_), ticket);
}

void Tab::add_sleep(model::Duration time, model::SleepCause cause)
{
    pg_atomic_fetch_add_u64(&asleep_[static_cast<std::size_t>(cause)], time.count());
}

model::Rate Tab::top_rate()
{
    return read_rate(top_rate_);
}

model::Rate Tab::fair_rate()
{
    return read_rate(fair_rate_);
}

model::Rate Tab::plain_rate()
{
    return read_rate(plain_rate_);
}

Standing Tab::standing()
{
    return std::bit_cast<Standing>(pg_atomic_read_u64(&standing_));
}

model::Sleeps Tab::sleeps()
{
    model::Sleeps sleeps;
    for (std::size_t i = 0; i < asleep_.size(); i++)
        sleeps.by_cause[i] = model::Duration(pg_atomic_read_u64(&asleep_[i]));
    return sleeps;
}

Spend Tab::spend()
{
    return {static_cast<std::int64_t>(pg_atomic_read_u64(&charged_)), sleeps().total()};
}

Tab &open_claim(const CostSource &source, double weight, UnderCeiling under_ceiling)
{
    Assert(!has_claim);
    Holder holder{pg::backend_number(), MyProcPid,    source, CostSettings::current(), weight,
                  under_ceiling,        std::nullopt, {}};
    Tab &tab = Tab::of(holder.leader);

    Books::amend([&](model::Time now) {
        holder.settings = newer_of_supervisors_and(holder.settings);
        offer_ceiling();

        model::Claim claim;
        if (own_account.statement == GetCurrentStatementStartTimestamp())
            claim.reserve = own_account.reserve +
                            holder.terms(header->pace).rate.over(now - own_account.closed_at);

        Books::clear(tab);
        claim_array[header->claim_count] = claim;
        holder_array[header->claim_count] = holder;
        header->claim_count++;
        has_claim = true;
        if (header->idle_supervisor != nullptr &&
            (holder.max_lag().count() > 0 || options::autovacuum_max_boost > 1))
            SetLatch(std::exchange(header->idle_supervisor, nullptr));
    });
    return tab;
}

void close_claim()
{
    if (!has_claim)
        return;
    Books::amend([](model::Time now) {
        const std::size_t place = find_holder(&Holder::pid, MyProcPid) - holder_array.data();
        header->ledger.release(claim_array[place]);
        own_account = {GetCurrentStatementStartTimestamp(), now, claim_array[place].reserve};

        header->claim_count--;
        claim_array[place] = claim_array[header->claim_count];
        holder_array[place] = holder_array[header->claim_count];
        has_claim = false;
    });
}

void exempt_claim(int leader)
{
    Books::amend([&](model::Time) {
        if (Holder *holder = find_holder(&Holder::leader, leader))
            holder->exempt = true;
    });
}

void lift_own_limits(int leader, bool lifted)
{
    Books::amend([&](model::Time) {
        if (Holder *holder = find_holder(&Holder::leader, leader))
            holder->own_limits_lifted = lifted;
    });
}

void mark_risk(int pid, Risk risk)
{
    Books::amend([&](model::Time) {
        if (Holder *holder = find_holder(&Holder::pid, pid))
            holder->risk = risk;
    });
}

Demand publish_pace(const Pace &pace)
{
    if (pace != current_pace())
        Books::amend([&](model::Time now) {
            header->pace = pace;
            header->pace_published_at = now;
        });

    Demand demand;
    pg::locked(header->lock, LW_EXCLUSIVE, [&] {
        header->pace_published_at = pg::now();
        for (const Holder &holder : holders()) {
            if (options::autovacuum_max_boost > 1 && holder.shares_account()) {
                demand.boosts++;
                demand.full_boost = demand.full_boost || holder.risk.is_favored;
            }
            demand.lag = demand.lag || holder.max_lag().count() > 0;
        }
        header->idle_supervisor = demand.boosts > 0 || demand.lag ? nullptr : MyLatch;
    });
    return demand;
}

Pace current_pace()
{
    Pace pace;
    pg::locked(header->lock, LW_SHARED, [&] {
        if (pg::now() - header->pace_published_at <= pace_life)
            pace = header->pace;
    });
    return pace;
}

model::Rate highest_rate()
{
    model::Terms terms;
    pg::locked(header->lock, LW_SHARED, [&] {
        terms = find_holder(&Holder::pid, MyProcPid)->terms({options::autovacuum_max_boost});
    });
    if (terms.exempt)
        return model::Rate::unlimited();
    return terms.above_ceiling ? terms.rate : std::min(terms.rate, configured_ceiling());
}

void waive_account()
{
    Books::amend([](model::Time) { find_holder(&Holder::pid, MyProcPid)->account_waived = true; });
}

bool override_rate(int pid, std::optional<model::Rate> rate)
{
    bool found = false;
    Books::amend([&](model::Time) {
        Holder *holder = find_holder(&Holder::pid, pid);
        found = holder != nullptr;
        if (found)
            holder->own_rate = rate;
    });
    return found;
}

void publish_settings()
{
    const CostSettings settings = CostSettings::current();
    Books::amend([&](model::Time) {
        offer_ceiling();
        const bool supervising = MyProcPid == header->supervisor_pid;
        if (supervising) {
            header->supervisor_settings = settings;
            header->supervisor_loaded_at = PgReloadTime;
        }
        for (Holder &holder : holders()) {
            if (supervising || holder.pid == MyProcPid)
                holder.settings = newer_of_supervisors_and(settings);
        }
    });
}

int supervisor_pid()
{
    int pid = 0;
    pg::locked(header->lock, LW_SHARED, [&] { pid = header->supervisor_pid; });
    return pid;
}

void set_supervisor_pid(int pid)
{
    pg::locked(header->lock, LW_EXCLUSIVE, [&] { header->supervisor_pid = pid; });
}

} // namespace parvac::budget
