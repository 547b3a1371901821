// One process's side of a claim: charging the ledger, and sleeping until it has granted the charge.
//
// The invariant: a process goes on only when what it has charged has been granted. The exception is
// a wait with a limit, for a delay point at which others are kept waiting. What such a wait leaves
// unpaid is paid at the next chance.
#pragma once

#include <optional>

#include "parvac/budget/accounts.hpp"
#include "parvac/budget/wal_ledger.hpp"
#include "parvac/intercept/metering.hpp"
#include "parvac/pg/vacuum.hpp"

namespace parvac::budget
{

// No sleep is longer, which is how a new rate and the failsafe reach everyone without a signal.
inline constexpr std::chrono::milliseconds tick_interval{100};

enum class Command : std::uint8_t { vacuum, analyze };

// What a worker needs to charge its leader's claim.
struct Invitation {
    int leader = 0;
    model::RunKind kind = model::RunKind::manual;
    intercept::CostDelay cost_delay;
    pg::FreezeHorizon horizon;
};

// A charge that waits for its grant.
struct Debt {
    std::uint64_t ticket = 0;
    std::optional<model::Time> deadline;
};

class Payer
{
public:
    // Starts charging this process's cost to a new claim for the table.
    void begin(Relation table, model::RunKind kind, Command command, double weight);

    // Ends the claim without paying what is left. Raises no error.
    void end();

    Invitation invite_workers();
    void join(const Invitation &invitation);

    // Charges what this process has spent. With a limit, the wait for it is no longer than that.
    Debt charge(std::optional<model::Duration> limit);

    // Sleeps for a part of the wait. False, without a sleep, once the process may go on.
    bool sleep_towards(const Debt &debt);

    // While boosted, and not at risk.
    [[nodiscard]] bool gives_way() const;

    // If it does, lets others have the core. Takes what the server would have slept.
    void give_way(model::Duration servers_sleep);

    // Whether a wait with a limit has left something unpaid.
    [[nodiscard]] bool is_in_arrears() const { return in_arrears_; }

    // To be called before the last charge. The server never sleeps for an ANALYZE's last steps, or
    // for a table that costs less than one cost limit, so only the ceiling counts those.
    void waive_as_the_server_would();

    // Lifts the limits that would bring a wraparound nearer.
    void check_ages();

    // Shows a vacuum's time asleep in the server's progress view, but for what the server will add.
    void report_delay_time(model::Duration timed_by_server) const;

    // Of this process, and of all processes of the claim.
    [[nodiscard]] Spend own_spend() const;
    [[nodiscard]] Spend total_spend() const;
    [[nodiscard]] std::int64_t sleeps() const { return sleeps_; }
    [[nodiscard]] model::Duration time_given_away() const { return time_given_away_; }

    // The most that the claim can spend.
    [[nodiscard]] model::Rate top_rate() const { return tab_->top_rate(); }

    // By cost or by WAL.
    [[nodiscard]] bool is_throttled() const;
    [[nodiscard]] Boost boost() const { return tab_->standing().boost; }

    // How much of a rate workers may be planned for. On a crowded machine they would take the
    // clients' cores, so the boost is then only for the processes that there would be anyway.
    [[nodiscard]] model::Rate for_workers(model::Rate rate) const;

    // On a crowded machine, whether the claim has lately spent more than it could have without the
    // boost.
    bool has_outrun_plain_rate(model::Time now);

    // For WAL that the server now counts as this process's, though a worker has paid for it.
    void skip_wal(std::uint64_t bytes) { wal_seen_ += bytes; }

    // Whether the failsafe has lifted all limits.
    [[nodiscard]] bool failsafe_fired() const;

private:
    [[nodiscard]] std::uint64_t uncharged() const { return held_back_ + intercept::balance(); }
    [[nodiscard]] bool is_small() const;
    [[nodiscard]] bool pays_for_wal() const;
    std::uint64_t take_wal();

    Tab *tab_ = nullptr;
    int leader_ = 0;
    model::RunKind kind_ = model::RunKind::manual;
    Command command_ = Command::vacuum;
    pg::FreezeHorizon horizon_;

    Spend spend_;
    std::int64_t sleeps_ = 0;
    std::uint64_t wal_seen_ = 0;
    WalDebt wal_debt_;
    bool in_arrears_ = false;
    model::Duration time_given_away_{};
    model::Duration given_in_advance_{};
    std::int64_t gauged_cost_ = 0;
    model::Time gauged_at_{};
    model::Cost lead_ = 0; // over the plain rate; at most a second's worth either way

    // Nothing is charged until it is clear that the table is not a small one.
    bool may_be_small_ = false;
    std::uint64_t held_back_ = 0;
};

} // namespace parvac::budget
