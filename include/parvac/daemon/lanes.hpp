// Where the supervisor hands tables to the scheduler's workers, and they report back. The lanes
// outlive a supervisor, and neither side ever waits for the other.
//
//            assign                 report
//   empty ───────────► busy ◄──────────────────► lingering
//     ▲                 │           assign           │
//     └── worker's exit ┴────────────────────────────┘
//
// Only the worker with a lane's latest ticket belongs to it. Any other leaves when it finds out.
//
// Locking: one LWLock covers it all.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "parvac/model/patience.hpp"
#include "parvac/model/urgency.hpp"
#include "parvac/pg/memory.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace parvac::daemon
{

extern const pg::SharedRegion lanes_region;

struct Order {
    Oid database = InvalidOid;
    Oid table = InvalidOid;
    TimestampTz due_since = 0;
    model::IdRates id_rates;
    Oid owner = InvalidOid; // the database's
    bool is_short = false;
    bool only_analyze = false; // although it may be due for a vacuum, which would be futile
};

struct Report {
    Oid database = InvalidOid;
    Oid table = InvalidOid;
    model::TryResult result = model::TryResult::yielded;
    bool reached_table = false; // else the trouble may be the database's
    std::optional<model::Ids> frozen;
};

struct LaneView {
    enum class State : std::uint8_t { empty, busy, lingering };

    State state = State::empty;
    int pid = 0; // 0 until the worker has started
    Order order; // the last
    model::Time launched_at{};
    model::Time assigned_at{};
    std::optional<Report> report;
};

// For the supervisor, whose latch is set whenever there is a report.

// A palloc'd copy of all lanes. Each report is given out once.
std::span<LaneView> collect_lanes();

// To the worker that lingers there, or else to a new one, which leaves so many worker slots free.
// False if there is no slot; one that a dismissed worker frees sets the latch.
bool assign(std::size_t lane, const Order &order, int kept_slots);

// For a worker.

// False if it has come too late. From then on its exit frees the lane, and makes the report that
// the function gives if the lane is busy.
bool enter_lane(Report (*report_at_exit)(const Order &order));

// Empty if it has none. With or_leave, it then no longer belongs to the lane.
std::optional<Order> take_order(bool or_leave);
bool is_in_lane();
void show_table_name(const NameData &name);
void report(const Report &report);

// For any process: the names of the tables of this database that workers are on. Palloc'd.
std::span<const NameData> tables_in_lanes();

} // namespace parvac::daemon
