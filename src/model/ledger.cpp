#include "parvac/model/ledger.hpp"

#include <algorithm>

namespace parvac::model
{
namespace
{

struct Demand {
    double weight = 0;
    double amount = 0;

    [[nodiscard]] double share_at(double level) const { return std::min(amount, level * weight); }
};

// The level at which the shares of all demands add up to the supply; infinity if all can be met.
// for_each passes every demand to its argument.
template <typename ForEach> double level_for(double supply, const ForEach &for_each)
{
    if (supply == infinity)
        return infinity;

    // Each round meets at least one more demand in full, or is the last.
    for (double level = 0;;) {
        double left = supply;
        double open_weight = 0;
        for_each([&](Demand demand) {
            if (demand.amount <= level * demand.weight)
                left -= demand.amount;
            else
                open_weight += demand.weight;
        });
        if (open_weight == 0)
            return infinity;
        const double next = left / open_weight;
        if (!(next > level))
            return level;
        level = next;
    }
}

bool in_shared_account(const Claim &claim)
{
    return claim.terms.shared && claim.terms.rate.is_limited() && !claim.terms.exempt;
}

bool in_own_account(const Claim &claim)
{
    return !in_shared_account(claim) && !claim.terms.exempt;
}

// Divides the ceiling's supply among the accounts, and the shared account's part among its
// claims. Serves both for amounts and for rates.
//
// wanted(claim) is what a claim has room for, own_supply(claim) what its own account holds, and
// give(claim, amount, held_by_ceiling) is called last, once for each claim that is not exempt.
template <typename Wanted, typename OwnSupply, typename Give>
void divide(std::span<Claim> claims, double ceiling_supply, double shared_supply,
            bool shared_above_ceiling, const Wanted &wanted, const OwnSupply &own_supply,
            const Give &give)
{
    const auto member_demand = [&](const Claim &claim) {
        return Demand{claim.terms.weight * claim.terms.rate.per_second, wanted(claim)};
    };
    const auto own_demand = [&](const Claim &claim) {
        return Demand{claim.terms.weight, std::min(wanted(claim), own_supply(claim))};
    };

    Demand shared;
    for (const Claim &claim : claims) {
        if (in_shared_account(claim)) {
            shared.weight += claim.terms.weight;
            shared.amount += wanted(claim);
        }
    }
    shared.amount = std::min(shared.amount, shared_supply);

    const double ceiling_level = level_for(ceiling_supply, [&](const auto &visit) {
        if (!shared_above_ceiling)
            visit(shared);
        for (const Claim &claim : claims) {
            if (in_own_account(claim) && !claim.terms.above_ceiling)
                visit(own_demand(claim));
        }
    });
    const double shared_part =
        shared.weight > 0 && !shared_above_ceiling ? shared.share_at(ceiling_level) : shared.amount;
    const double member_level = level_for(shared_part, [&](const auto &visit) {
        for (const Claim &claim : claims) {
            if (in_shared_account(claim))
                visit(member_demand(claim));
        }
    });

    for (Claim &claim : claims) {
        if (in_shared_account(claim)) {
            give(claim, member_demand(claim).share_at(member_level), shared_part < shared.amount);
        } else if (in_own_account(claim)) {
            const Demand demand = own_demand(claim);
            const double share =
                claim.terms.above_ceiling ? demand.amount : demand.share_at(ceiling_level);
            give(claim, share, share < demand.amount);
        }
    }
}

// An unlimited rate needs no credit, and must leave none for the time when it is limited.
Cost one_interval_of(Rate rate, Duration interval)
{
    return rate.is_limited() ? rate.over(interval) : 0;
}

Cost credit_limit(const Claim &claim)
{
    return one_interval_of(claim.fair_rate, claim.terms.interval);
}

void trim_reserve(Cost &reserve, Rate rate, Duration interval)
{
    reserve = std::clamp(reserve, 0.0, one_interval_of(rate, interval));
}

} // namespace

void favor_claims_at_risk(std::span<Claim> claims)
{
    for (const int favor : {2, 1}) {
        double favored = 0;
        double others = 0;
        for (const Claim &claim : claims) {
            if (in_shared_account(claim) && claim.terms.favor >= favor - 1)
                (claim.terms.favor >= favor ? favored : others) +=
                    claim.terms.weight * claim.terms.rate.per_second;
        }
        for (Claim &claim : claims) {
            if (in_shared_account(claim) && claim.terms.favor >= favor)
                claim.terms.weight *= std::max(9 * others / favored, 1.0);
        }
    }
}

void Ledger::pour(std::span<Claim> claims, Time now)
{
    const Duration elapsed = std::max(now - poured_at_, Duration::zero());
    poured_at_ += elapsed;

    ceiling_.reserve += ceiling_.rate.over(elapsed);
    shared_.reserve += shared_.rate.over(elapsed);
    for (Claim &claim : claims) {
        if (in_own_account(claim))
            claim.reserve += claim.terms.rate.over(elapsed);
    }

    const auto full = [](const Claim &claim) { return claim.charged + credit_limit(claim); };
    const auto room = [&](const Claim &claim) {
        return std::max(full(claim) - claim.granted, 0.0);
    };
    divide(
        claims, ceiling_.reserve, shared_.reserve, shared_above_ceiling_, room,
        [](const Claim &claim) { return claim.reserve; },
        [&](Claim &claim, Cost amount, bool held_by_ceiling) {
            claim.granted = std::min(claim.granted + amount, full(claim));
            claim.held_by_ceiling = held_by_ceiling;
            (in_shared_account(claim) ? shared_.reserve : claim.reserve) -= amount;
            if (is_under_ceiling(claim))
                ceiling_.reserve -= amount;
        });

    trim_reserve(ceiling_.reserve, ceiling_.rate, ceiling_.interval);
    trim_reserve(shared_.reserve, shared_.rate, shared_.interval);
    for (Claim &claim : claims) {
        trim_reserve(claim.reserve, claim.terms.rate, claim.terms.interval);
        if (!claim.top_rate.is_limited())
            claim.granted = claim.charged;
    }
}

void Ledger::rebalance(std::span<Claim> claims)
{
    int members = 0;
    double rate_sum = 0;
    Duration interval = min_credit_interval;
    shared_above_ceiling_ = false;
    for (const Claim &claim : claims) {
        if (in_shared_account(claim)) {
            members++;
            shared_above_ceiling_ = shared_above_ceiling_ || claim.terms.above_ceiling;
            rate_sum += claim.terms.rate.per_second;
            interval = std::max(interval, claim.terms.interval);
        }
    }
    // An empty account keeps its rate, to fill the reserve for its next member.
    if (members > 0) {
        shared_.rate = Rate{rate_sum / members};
        shared_.interval = interval;
    }

    for (Claim &claim : claims) {
        claim.fair_rate = claim.top_rate = Rate::unlimited();
        claim.held_by_ceiling = false;
    }
    divide(
        claims, ceiling_.rate.per_second, shared_.rate.per_second, shared_above_ceiling_,
        [](const Claim &) { return infinity; },
        [](const Claim &claim) { return claim.terms.rate.per_second; },
        [&](Claim &claim, double rate, bool held_by_ceiling) {
            const Rate account_rate = in_shared_account(claim) ? shared_.rate : claim.terms.rate;
            claim.fair_rate = Rate{rate};
            claim.top_rate =
                is_under_ceiling(claim) ? std::min(account_rate, ceiling_.rate) : account_rate;
            claim.held_by_ceiling = held_by_ceiling;
        });

    // What was saved up at a higher rate would last a long time at a lower one.
    trim_reserve(ceiling_.reserve, ceiling_.rate, ceiling_.interval);
    trim_reserve(shared_.reserve, shared_.rate, shared_.interval);
    for (Claim &claim : claims) {
        trim_reserve(claim.reserve, claim.terms.rate, claim.terms.interval);
        claim.granted = claim.top_rate.is_limited()
                            ? std::min(claim.granted, claim.charged + credit_limit(claim))
                            : claim.charged;
    }
}

void Ledger::release(Claim &claim)
{
    const Cost credit = std::max(claim.granted - claim.charged, 0.0);
    claim.granted = claim.charged;
    (in_shared_account(claim) ? shared_.reserve : claim.reserve) += credit;
    if (is_under_ceiling(claim))
        ceiling_.reserve += credit;
}

bool Ledger::is_under_ceiling(const Claim &claim) const
{
    return !(in_shared_account(claim) ? shared_above_ceiling_ : claim.terms.above_ceiling);
}

} // namespace parvac::model
