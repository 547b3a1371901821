// A table in the queue. The row holds what changes rarely; its standing follows from that, the
// live counters and the clock, and is worked out by whoever asks.
#pragma once

#include "parvac/budget/cost_settings.hpp"
#include "parvac/daemon/census_report.hpp"
#include "parvac/model/patience.hpp"
#include "parvac/model/queue_state.hpp"
#include "parvac/model/urgency.hpp"
#include "parvac/pg/statistics.hpp"

namespace parvac::daemon
{

// The server's settings as the supervisor has them, free of any session's SET, and the ID rates.
struct Conditions {
    model::Limits limits;
    model::Ages failsafe_ages;
    model::IdRates id_rates;
    model::Switches switches;
    model::PageCosts page_costs;
    budget::CostSettings cost_settings;
    model::Rate ceiling;
};

// What the supervisor remembers of a table from one count to the next.
struct TableMarks {
    TimestampTz due_since = 0;                  // 0: not in the queue
    std::int64_t changed = 0;                   // rows of its partitions, since its last analyze
    model::Reason reason = model::Reason::none; // the latest that it had

    bool operator==(const TableMarks &) const = default;
};

struct QualifiedName {
    NameData schema{};
    NameData table{}; // empty: none
};

struct QueueRow {
    DatabaseRecord database;
    TableTraits traits;
    QualifiedName name;
    QualifiedName part_of;
    TableMarks marks;
};

bool is_scheduled(const TableTraits &table, const Conditions &conditions);

// Of its account, as if it had that to itself.
model::Terms terms_of(const TableTraits &table, const Conditions &conditions);

pg::TableStatistics statistics_of(Oid database, const TableTraits &table, const TableMarks &marks);

model::Assessment assess(const TableTraits &table, const model::RowCounts &counts,
                         const Conditions &conditions, model::Ids next);

// A table that stays due is taken to be due anew after each vacuum or analyze.
TimestampTz due_since(const TableMarks &marks, const pg::TableStatistics &statistics);

struct Standing {
    model::Assessment assessment;
    model::RowCounts counts;
    TimestampTz due_since = 0;
    model::Effort effort;
    model::Seconds expected{};
    model::Urgency urgency;
    model::FutileStreak futile;

    static Standing of(Oid database, const TableTraits &table, const TableMarks &marks,
                       const Conditions &conditions, model::Ids next, TimestampTz now);
    static Standing of(const QueueRow &row, const Conditions &conditions, model::Ids next,
                       TimestampTz now)
    {
        return of(row.database.oid, row.traits, row.marks, conditions, next, now);
    }
};

// What holds the table back, in the sense of model::is_held_back; null if nothing does.
const monitor::Holder *holder_of(const QueueRow &row, const Standing &standing,
                                 std::span<const monitor::Holder> holders);

// As the other views show them; null for none.
const char *database_name(const QueueRow &row);
const char *relation_name(const QueueRow &row, const QualifiedName &name);

} // namespace parvac::daemon
