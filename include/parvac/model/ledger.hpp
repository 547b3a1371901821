// The ledger's arithmetic: who may spend how much, and when.
//
// Each vacuum has a claim with two counters. Its processes add what they spent to `charged`, and
// go on when `granted` has caught up. A pour raises `granted`: every account hands rate x elapsed
// to its claims by weight, and the ceiling does the same for the accounts.
//
// A claim takes no more than its debt and a little credit, and the rest goes to the others. Say
// the shared account has 100 units to pour over three claims of weight 1, 1 and 3, and the first
// is stalled with room for only 4. It gets 4, and the others 24 and 72.
//
// Credit is what makes time spent working count as time served. What nobody has room for stays in
// the account's reserve, so that the time between two tables counts too. Credit and reserve are
// each at most one interval's worth, which bounds a burst.
#pragma once

#include <span>

#include "parvac/model/units.hpp"

namespace parvac::model
{

// The least time for which credit is kept, whatever the cost delay: a sleep can end this late.
inline constexpr Duration min_credit_interval = std::chrono::milliseconds(10);

struct Terms {
    // In the shared account, the rate that this vacuum would have alone. The account's rate is the
    // mean of these, and shares scale by them.
    Rate rate;
    Duration interval = min_credit_interval;
    double weight = 1;
    bool shared = false;        // else, or if unlimited, it has an account of its own
    bool exempt = false;        // from every limit, the ceiling too
    bool above_ceiling = false; // held by its account alone, as are all who share that
    int favor = 0;              // 1 if it is at risk, and 2 for the first of those
};

struct Claim {
    Terms terms;
    Cost charged = 0;
    Cost granted = 0;
    Cost reserve = 0; // of its own account

    // Set by the ledger.
    Rate fair_rate; // when everyone wants all they can get
    Rate top_rate;  // when nobody else wants any
    bool held_by_ceiling = false;
};

// Raises the weights of the claims at risk until they have nine tenths of the shared account,
// and that of the first among them until it has nine tenths of theirs.
void favor_claims_at_risk(std::span<Claim> claims);

// Before any change to the claims, their terms or the ceiling, pour; after it, rebalance.
class Ledger
{
public:
    void pour(std::span<Claim> claims, Time now);
    void rebalance(std::span<Claim> claims);

    // Takes back the credit of a claim that is about to be removed. Its debt is forgiven.
    void release(Claim &claim);

    void set_ceiling(Rate ceiling) { ceiling_.rate = ceiling; }
    [[nodiscard]] Rate ceiling() const { return ceiling_.rate; }

private:
    struct Account {
        Rate rate;
        Duration interval = min_credit_interval;
        Cost reserve = 0;
    };

    [[nodiscard]] bool is_under_ceiling(const Claim &claim) const;

    bool shared_above_ceiling_ = false;
    Account shared_;
    Account ceiling_;
    Time poured_at_;
};

} // namespace parvac::model
