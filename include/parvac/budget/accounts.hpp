// The ledger in shared memory.
//
// Locking: one LWLock covers the claims and their terms. What a vacuum's processes touch at every
// charge is in its Tab, as atomics, so that a charge that credit covers takes no lock and costs the
// same however many vacuums run. Only a holder of the lock writes what a Tab says was granted.
#pragma once

#include <cstdint>
#include <optional>

#include "parvac/budget/holder.hpp"
#include "parvac/model/diagnosis.hpp"
#include "parvac/pg/memory.hpp"

namespace parvac::budget
{

extern const pg::SharedRegion accounts_region;

struct Spend {
    std::int64_t cost = 0;
    model::Duration asleep{};
};

enum class Boost : std::uint8_t { none, crowded, with_cores_to_spare };

// As of the last pour.
struct Standing {
    model::SleepCause held_by = model::SleepCause::budget;
    Risk risk;
    bool is_exempt = false;
    bool has_own_limits_lifted = false;
    bool is_above_ceiling = false;
    Boost boost = Boost::none;
};

// One vacuum's side of the ledger, named by its leader's backend number.
class Tab
{
public:
    static Tab &of(int leader);

    // Returns a ticket: the process may go on when that much has been granted.
    std::uint64_t charge(std::uint64_t cost);

    // What is still to be granted of a ticket, after a pour if one is due.
    std::uint64_t owed(std::uint64_t ticket, model::Time now);

    void add_sleep(model::Duration time, model::SleepCause cause);

    [[nodiscard]] model::Rate top_rate();
    [[nodiscard]] model::Rate fair_rate();
    [[nodiscard]] model::Rate plain_rate(); // of its account, with no boost and no limit
    [[nodiscard]] Standing standing();
    [[nodiscard]] Spend spend();
    [[nodiscard]] model::Sleeps sleeps();

private:
    friend class Books;

    pg_atomic_uint64 charged_;
    pg_atomic_uint64 granted_;
    std::array<pg_atomic_uint64, model::Sleeps().by_cause.size()> asleep_;
    pg_atomic_uint64 top_rate_;
    pg_atomic_uint64 fair_rate_;
    pg_atomic_uint64 plain_rate_;
    pg_atomic_uint64 standing_;
};

// Gives this process a claim and an empty Tab.
Tab &open_claim(const CostSource &source, double weight, UnderCeiling under_ceiling);

// Removes this process's claim, if it has one, and forgives its debt. Its workers must be gone.
void close_claim();

// Lifts every limit from a vacuum, for the wraparound failsafe.
void exempt_claim(int leader);

// Frees a claim from the ceiling and from a lower rate of its own, or holds it to them again.
void lift_own_limits(int leader, bool lifted);

// For the supervisor.
void mark_risk(int pid, Risk risk);

// What the running vacuums need measured.
struct Demand {
    int boosts = 0; // vacuums that may have one
    bool full_boost = false;
    bool lag = false;
};

// The pace lapses unless it is published again within a few seconds. If nothing is needed, the
// next claim that may need something sets the latch.
Demand publish_pace(const Pace &pace);
Pace current_pace();

// The most that this process's claim may come to spend: at the full boost, and with no replica lag.
model::Rate highest_rate();

// From now on, this process's claim pays only the ceiling and not its account.
void waive_account();

// Gives the table that a process is vacuuming or analyzing a rate of its own, or takes that away.
// Returns false if there is no such vacuum.
bool override_rate(int pid, std::optional<model::Rate> rate);

// Applies this process's settings after a reload: the supervisor's to every claim, and a leader's
// to its own, if they are newer than the supervisor's.
void publish_settings();

// 0 when none is running.
int supervisor_pid();
void set_supervisor_pid(int pid);

} // namespace parvac::budget
