// Whether autovacuum would take a table, and why. The answer must equal the server's own, down to
// its single-precision arithmetic.
#pragma once

#include <cstdint>

namespace parvac::model
{

// Of several that apply, the first counts. The history file holds these values: only append.
enum class Reason : std::uint8_t {
    none,
    wraparound,
    multixact,
    dead_rows,
    inserts,
    analyze,
    freeze_ahead, // not the server's; it comes before all but the first two
};

// As users see it; null for Reason::none, and for a value that is not in the enum.
const char *name_of(Reason reason);

constexpr bool is_past_freeze_age(Reason reason)
{
    return reason == Reason::wraparound || reason == Reason::multixact;
}

constexpr bool is_for_age(Reason reason)
{
    return is_past_freeze_age(reason) || reason == Reason::freeze_ahead;
}

// One number for transaction IDs and one for multixact IDs.
template <typename T> struct PerCounter {
    T xid{};
    T mxid{};

    bool operator==(const PerCounter &) const = default;
};

using Ids = PerCounter<std::uint32_t>;
using Ages = PerCounter<std::int32_t>;

// Both counters wrap around.
Ages ages_of(Ids old, Ids next);

// Where freezing ahead begins.
Ages early_ages(Ages freeze_ages);

// So many rows, and so many more for each row of the table.
struct Threshold {
    std::int32_t base = 0;
    float scale = 0;
};

// The server's settings, or a table's options.
struct Limits {
    Threshold dead_rows;
    Threshold inserts; // a base of -1 turns it off
    Threshold changes;
    std::int32_t max_dead_rows = 0; // -1: no such limit
    Ages freeze_ages;

    // Options that leave everything to the settings.
    static constexpr Limits unset() { return {{-1, -1}, {-2, -1}, {-1, -1}, -2, {-1, -1}}; }
};

// What a table's row in pg_class says.
struct TableFacts {
    Limits options = Limits::unset();
    Ids frozen;      // 0 where the access method keeps none
    float rows = -1; // negative: never counted
    std::int32_t pages = 0;
    std::int32_t visible_pages = 0;
    std::int32_t frozen_pages = 0; // 0 where the server does not count them
    bool enabled = true;
    bool can_be_analyzed = true;
};

// What the cumulative statistics say; all 0 for a table that has none.
struct RowCounts {
    std::int64_t dead = 0;
    std::int64_t inserted = 0; // since its last vacuum
    std::int64_t changed = 0;  // since its last analyze
};

struct Assessment {
    Reason reason = Reason::none; // as if autovacuum were on
    double score = 0;             // the greatest ratio of a count or age to its threshold
    Ages ages;
    Ages freeze_ages;           // those that apply to this table
    bool needs_analyze = false; // whatever the reason
};

Assessment assess(const TableFacts &table, const RowCounts &counts, const Limits &settings,
                  Ids next);

// The same with freezing ahead, for the scheduler. A table that it does not cover keeps the reason
// that autovacuum has.
Assessment looking_ahead(Assessment table, bool is_scheduled);

// What is left to do where a vacuum would be futile.
Assessment without_vacuum(Assessment table);

} // namespace parvac::model
