// How long a due table's work will take, how long it can wait, and which table goes first.
#pragma once

#include <optional>

#include "parvac/model/due.hpp"
#include "parvac/model/units.hpp"

namespace parvac::model
{

struct PageCosts {
    Cost read = 0;
    Cost dirtied = 0;
};

// What a vacuum or analyze has to do.
struct Effort {
    Cost cost = 0;
    Seconds unthrottled{};

    [[nodiscard]] Seconds time_at(Rate rate) const;
};

// For a table without a history: a guess that takes every page to come from the kernel's cache.
Effort effort_from_sizes(Reason reason, const TableFacts &table, double index_pages,
                         const RowCounts &counts, PageCosts costs);

struct PastEffort {
    Effort effort;
    std::int64_t dead_rows = 0;
};

// Corrects the guess for a vacuum of dead rows by the table's last such vacuum.
Effort effort_from_history(const Effort &guess, const PastEffort &last, const RowCounts &counts);

// IDs a second.
using IdRates = PerCounter<double>;

// Until either age is at its limit; 0 once one is. None while neither grows.
std::optional<Seconds> time_until(Ages ages, Ages limits, IdRates rates);

struct Urgency {
    bool past_freeze_age = false;
    double weight = 0;

    // Tables past a freeze age come first, those with the fewest IDs left before the failsafe
    // foremost. The others' scores are multiplied by (waited + expected) / expected: short work
    // overtakes long work, but whatever waits long enough overtakes all newcomers.
    static Urgency of(const Assessment &table, Ages failsafe_ages, Seconds waited,
                      Seconds expected);

    // The greater goes first.
    auto operator<=>(const Urgency &) const = default;
};

} // namespace parvac::model
