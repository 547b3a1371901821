// The vacuums that have ended, in two rings: one of runs and one of their indexes.
//
// Locking: one LWLock covers the rings and the totals.
#pragma once

#include <array>
#include <span>

#include "parvac/monitor/tables.hpp"
#include "parvac/pg/memory.hpp"

namespace parvac::monitor
{

extern const pg::SharedRegion history_region;

struct PastRun {
    RunRecord run;
    // Empty once newer runs have needed the room.
    std::span<const IndexRecord> indexes;
};

struct Totals {
    std::int64_t vacuums = 0;
    std::int64_t failures = 0;
    std::int64_t workers_planned = 0;
    std::int64_t workers_launched = 0;
    std::int64_t cost = 0;
    model::Duration asleep{};
    std::int64_t put_off = 0;
};

std::int64_t new_run_id();

// These count it in its table's totals too, and raise no error.
void remember_run(const PastRun &past, TransactionId hindering_horizon);
void count_put_off(TableKey table);

// Reads the runs that were there when it was made, oldest first. It copies one at a time, so that
// neither its memory nor its hold on the lock grows with the history. A run that is pushed out
// before its turn is skipped.
class HistoryReader
{
public:
    enum class Detail : std::uint8_t { runs, runs_and_indexes };

    explicit HistoryReader(Detail detail);

    // Valid until the next call; null after the last run.
    const PastRun *next();

private:
    void copy_next();

    Detail detail_;
    std::uint64_t next_ = 0;
    std::uint64_t end_ = 0;
    PastRun past_;
    std::span<IndexRecord> room_;
};

void forget_runs();

Totals totals_of(bool autovacuum);

} // namespace parvac::monitor
