#include <algorithm>
#include <span>

#include "parvac/budget/wal_ledger.hpp"
#include "parvac/model/ledger.hpp"
#include "parvac/pg/clock.hpp"

namespace parvac::budget
{
namespace
{

// A vacuum's WAL comes in bursts, between stretches with none.
constexpr model::Duration credit_interval = std::chrono::milliseconds(100);

struct Account {
    pg_atomic_uint64 written{};
    pg_atomic_uint32 has_ceiling{};
    model::Ledger ledger;
    model::Claim claim;
    model::Time waited_at{};

    void pour(model::Time now) { ledger.pour(std::span(&claim, 1), now); }
};

LWLock *wal_lock;
Account *account;

} // namespace

const pg::SharedRegion wal_ledger_region = {
    "parvac WAL ledger",
    [](pg::Carver &carver) { account = carver.take_one<Account>(); },
    [](LWLock *region_lock) {
        wal_lock = region_lock;
        pg_atomic_init_u64(&account->written, 0);
        pg_atomic_init_u32(&account->has_ceiling, 0);
    },
};

void set_wal_ceiling(double rate)
{
    if (rate <= 0 && !has_wal_ceiling())
        return;
    pg::locked(wal_lock, LW_EXCLUSIVE, [&] {
        account->pour(pg::now());
        account->claim.terms = {rate > 0 ? model::Rate{rate} : model::Rate::unlimited(),
                                credit_interval / 2}; // once as credit and once as reserve
        account->ledger.rebalance(std::span(&account->claim, 1));
        pg_atomic_write_u32(&account->has_ceiling, rate > 0 ? 1 : 0);
    });
}

bool has_wal_ceiling()
{
    return pg_atomic_read_u32(&account->has_ceiling) != 0;
}

void count_wal(std::uint64_t bytes)
{
    if (bytes > 0)
        pg_atomic_fetch_add_u64(&account->written, static_cast<int64>(bytes));
}

std::uint64_t wal_written()
{
    return pg_atomic_read_u64(&account->written);
}

model::Seconds WalDebt::pay(model::Time now)
{
    model::Seconds wait{};
    if (uncharged <= 0 && ticket <= 0)
        return wait;

    pg::locked(wal_lock, LW_EXCLUSIVE, [&] {
        model::Claim &claim = account->claim;
        account->pour(now);
        while (ticket <= claim.granted && uncharged > 0) {
            const double slice = std::min(uncharged, claim.terms.rate.over(credit_interval));
            uncharged -= slice;
            ticket = claim.charged += slice;
            account->pour(now);
        }
        if (ticket <= claim.granted) {
            ticket = 0;
            return;
        }
        wait = claim.terms.rate.time_for(ticket - claim.granted);
        account->waited_at = now;
    });
    return wait;
}

model::Time last_wal_wait()
{
    model::Time time;
    pg::locked(wal_lock, LW_SHARED, [&] { time = account->waited_at; });
    return time;
}

} // namespace parvac::budget
