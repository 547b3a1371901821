// The current vacuum: all that its leader knows of it.
#pragma once

#include <optional>
#include <span>

#include "parvac/index/index_call.hpp"
#include "parvac/io/disk_clock.hpp"
#include "parvac/io/heap_prefetch.hpp"
#include "parvac/io/read_ahead.hpp"
#include "parvac/io/ring.hpp"
#include "parvac/model/dead_rows.hpp"
#include "parvac/model/forecast.hpp"
#include "parvac/model/risk.hpp"
#include "parvac/monitor/records.hpp"
#include "parvac/monitor/report.hpp"
#include "parvac/plan/planner.hpp"

namespace parvac::index
{

// Filled only when the access method has returned in this pass, and emptied by the server's call.
struct ResultSlot {
    bool filled = false;
    std::optional<IndexBulkDeleteResult> stats;
};

struct RunIndex {
    intercept::IndexMethods methods;        // its own, in place of which the shims stand
    IndexBulkDeleteResult *stats = nullptr; // what the server was last given
    ResultSlot result;
};

class ParallelPass;

struct Pass {
    plan::Phase phase = plan::Phase::bulk_delete;
    plan::PassPlan plan;
    ParallelPass *parallel = nullptr; // while it has workers
    DeadLookup server_lookup;
    int next_call = 0;         // the index that the server must ask for next; 0 between passes
    model::Rate lowest_rate;   // its share, since the plan
    bool gave_up_slot = false; // a worker did, since the plan
    int finished = 0;          // indexes, in whatever order

    // For the records of a run that ends early: while a shim runs, and while it runs its own index.
    std::optional<model::Time> serving_since;
    std::optional<model::Time> running_since;

    // The leader's private dead set, built when an index first needs it.
    bool dead_set_tried = false;
    model::Word *dead_words = nullptr;
    std::optional<model::DeadSet> dead_set;
};

struct Vacuum final : Participant {
    Relation table = nullptr;
    BlockNumber heap_pages = 0; // at the start
    plan::WorkerPolicy policy;
    ErrorContextCallback *outer_error_context = nullptr; // from outside heap_vacuum_rel

    // Each in the server's order.
    std::span<Relation> relations;
    std::span<RunIndex> indexes; // empty if they are left to the server
    std::span<monitor::IndexRecord> index_records;

    Pass pass;
    std::optional<model::Forecaster> forecaster; // none while track_activities is off

    io::Ring ring;
    io::DeadPages dead_pages;
    io::HeapPrefetch heap_prefetch;
    io::ReadAhead reader;
    io::DiskClock disk_clock_at_start;

    monitor::RunIdentity identity;
    model::Time started_at;
    std::optional<model::Ages> unyielding_ages; // see monitor::Due
    model::FreezeTask freeze;
    model::TimeSpent time;
    model::Duration waiting_for_workers{};
    pg::Usage workers_usage; // added to the leader's, for the server's report
    monitor::WorkerCount bulk_delete_workers;
    monitor::WorkerCount cleanup_workers;
    std::optional<model::SerialReason> serial_reason; // of the first pass
    std::uint64_t wal_bytes_at_start = 0;
    std::optional<model::TableCounts> counts_at_start;
    std::int64_t dead_items_in_passes = 0;
    std::optional<model::DeadRows> dead_rows; // once the server's vacuum has returned
    int passes_begun = 0;
    int indexes_started = 0;

    // Null unless this process leads a vacuum.
    static Vacuum *current();

    // The leader's own.
    [[nodiscard]] io::DiskWait disk_wait() const;

    // Whether a new plan could have more workers: its share has doubled, or a slot is free again.
    [[nodiscard]] bool has_outgrown_plan() const;
    [[nodiscard]] model::Rate share_for_workers() const;

    // Of the current pass's kind.
    monitor::WorkerCount &worker_count();

    // Why the current pass has no workers, should it get none.
    void explain_serial(model::SerialReason reason);

    // Enters a call in the records, whether it returned or not.
    void record_effort(int index, const Effort &effort);

    // Enters a call that returned in the records and the timings.
    void record_result(int index, const Effort &effort, const IndexBulkDeleteResult *stats);

private:
    Vacuum *as_vacuum() override { return this; }
    bool read_ahead() override;
    void on_tick() override;
    void stop_yielding_if_old();
};

static_assert(pg::survives_longjmp<Vacuum, RunIndex>);

} // namespace parvac::index
