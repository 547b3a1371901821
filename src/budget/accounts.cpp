#include <algorithm>
#include <bit>

#include "parvac/budget/accounts.hpp"
#include "parvac/pg/clock.hpp"

extern "C" {
#include "access/xact.h"
#include "utils/timestamp.h"
}

namespace parvac::budget
{
namespace
{

constexpr model::Duration pour_interval = std::chrono::milliseconds(1);

// Where the terms of the claim at the same place come from.
struct Holder {
    int leader = 0;
    int pid = 0;
    CostSource source;
    CostSettings settings;
    double weight = 1;
    UnderCeiling under_ceiling = UnderCeiling::always;
    std::optional<model::Rate> own_rate;
    bool exempt = false;
    bool own_limits_lifted = false;
    bool account_waived = false;
    bool at_risk = false;

    [[nodiscard]] model::Terms terms() const
    {
        const model::Terms configured = source.terms(settings);
        model::Terms terms = account_waived ? model::Terms{} : configured;
        if (own_rate && !(own_limits_lifted && *own_rate < terms.rate))
            terms = {*own_rate};
        terms.above_ceiling = own_limits_lifted || (under_ceiling == UnderCeiling::if_throttled &&
                                                    !own_rate && !configured.rate.is_limited());
        terms.weight = weight;
        terms.exempt = exempt;
        terms.at_risk = at_risk;
        return terms;
    }
};

struct Header {
    LWLock *lock = nullptr;
    pg_atomic_uint64 next_pour{}; // read without the lock
    model::Ledger ledger;
    std::size_t claim_count = 0;
    int supervisor_pid = 0;
    CostSettings supervisor_settings;
    TimestampTz supervisor_loaded_at = 0;
    TimestampTz ceiling_loaded_at = 0;
};

// Apart, so that one vacuum's charges do not take another's cache line.
union PaddedTab {
    Tab tab;
    char padding[PG_CACHE_LINE_SIZE]; // NOLINT(*-avoid-c-arrays)
};

Header *header;
std::span<PaddedTab> tabs;
std::span<model::Claim> claim_array;
std::span<Holder> holder_array;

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
    }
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
        for (pg_atomic_uint64 *counter : {&tab.charged_, &tab.granted_, &tab.asleep_,
                                          &tab.under_ceiling_, &tab.top_rate_, &tab.fair_rate_})
            pg_atomic_init_u64(counter, 0);
        pg_atomic_init_u32(&tab.held_by_ceiling_, 0);
        pg_atomic_init_u32(&tab.exempt_, 0);
        pg_atomic_init_u32(&tab.at_risk_, 0);
        pg_atomic_init_u32(&tab.own_limits_lifted_, 0);
    }

    static void pour(model::Time now)
    {
        for (std::size_t i = 0; i < header->claim_count; i++) {
            Tab &tab = Tab::of(holder_array[i].leader);
            claim_array[i].charged = static_cast<double>(pg_atomic_read_u64(&tab.charged_));
        }
        header->ledger.pour(claims(), now);
        for (std::size_t i = 0; i < header->claim_count; i++) {
            const model::Claim &claim = claim_array[i];
            Tab &tab = Tab::of(holder_array[i].leader);
            // A huge rate gives more credit than an integer holds.
            pg_atomic_write_u64(&tab.granted_,
                                static_cast<std::uint64_t>(std::min(claim.granted, 0x1p63)));
            pg_atomic_write_u32(&tab.held_by_ceiling_, claim.held_by_ceiling ? 1 : 0);
            pg_atomic_write_u32(&tab.exempt_, claim.terms.exempt ? 1 : 0);
            pg_atomic_write_u32(&tab.own_limits_lifted_, holder_array[i].own_limits_lifted ? 1 : 0);
            pg_atomic_write_u32(&tab.at_risk_, claim.terms.at_risk ? 1 : 0);
            write_rate(tab.top_rate_, claim.top_rate);
            write_rate(tab.fair_rate_, claim.fair_rate);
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
            for (std::size_t i = 0; i < header->claim_count; i++)
                claim_array[i].terms = holder_array[i].terms();
            model::favor_claims_at_risk(claims());
            header->ledger.rebalance(claims());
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

void Tab::add_sleep(model::Duration time)
{
    pg_atomic_fetch_add_u64(&asleep_, time.count());
    if (pg_atomic_read_u32(&held_by_ceiling_) != 0)
        pg_atomic_fetch_add_u64(&under_ceiling_, time.count());
}

model::Rate Tab::top_rate()
{
    return read_rate(top_rate_);
}

model::Rate Tab::fair_rate()
{
    return read_rate(fair_rate_);
}

bool Tab::is_exempt()
{
    return pg_atomic_read_u32(&exempt_) != 0;
}

bool Tab::is_at_risk()
{
    return pg_atomic_read_u32(&at_risk_) != 0;
}

bool Tab::has_own_limits_lifted()
{
    return pg_atomic_read_u32(&own_limits_lifted_) != 0;
}

Spend Tab::spend()
{
    return {static_cast<std::int64_t>(pg_atomic_read_u64(&charged_)),
            model::Duration(pg_atomic_read_u64(&asleep_)),
            model::Duration(pg_atomic_read_u64(&under_ceiling_))};
}

Tab &open_claim(const CostSource &source, double weight, UnderCeiling under_ceiling)
{
    Assert(!has_claim);
    Holder holder{pg::backend_number(), MyProcPid,   source, CostSettings::current(), weight,
                  under_ceiling,        std::nullopt};
    Tab &tab = Tab::of(holder.leader);

    Books::amend([&](model::Time now) {
        holder.settings = newer_of_supervisors_and(holder.settings);
        offer_ceiling();

        model::Claim claim;
        if (own_account.statement == GetCurrentStatementStartTimestamp())
            claim.reserve =
                own_account.reserve + holder.terms().rate.over(now - own_account.closed_at);

        Books::clear(tab);
        claim_array[header->claim_count] = claim;
        holder_array[header->claim_count] = holder;
        header->claim_count++;
        has_claim = true;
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

void mark_at_risk(int pid, bool at_risk)
{
    Books::amend([&](model::Time) {
        if (Holder *holder = find_holder(&Holder::pid, pid))
            holder->at_risk = at_risk;
    });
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
