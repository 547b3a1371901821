// Gathers what the settings and the timings say, and has the model plan a pass.
#pragma once

#include <optional>
#include <span>

#include "parvac/io/index_prefetch.hpp"
#include "parvac/model/diagnosis.hpp"
#include "parvac/model/plan.hpp"
#include "parvac/options/table_options.hpp"
#include "parvac/pg/vacuum.hpp"
#include "parvac/plan/phase.hpp"

namespace parvac::plan
{

// What holds for all passes of one vacuum.
struct WorkerPolicy {
    const int *setting = nullptr; // the most that the configuration allows; a reload may change it
    const char *setting_name = nullptr;
    std::optional<int> requested;                         // else the plan decides
    model::SerialReason veto = model::SerialReason::none; // why there may be no workers at all

    static WorkerPolicy for_autovacuum(Relation table, const options::TableOptions &options,
                                       bool skips_indexes);
    static WorkerPolicy for_manual_vacuum(Relation table, const VacuumParams &params);

    // The most that any pass over these indexes will have.
    [[nodiscard]] int most_workers(std::span<const Relation> indexes) const;
};

// Why no worker may take an index.
enum class Restriction : std::uint8_t {
    none,
    // The leader takes these while the workers run.
    small,
    pending_list,
    // These run outside parallel mode, when the server asks for them.
    opted_out,
    runs_user_code,
    phase_unsupported,
};

inline bool runs_alone(Restriction restriction)
{
    return restriction >= Restriction::opted_out;
}

// Whether an index is big enough for a worker.
bool is_large(BlockNumber pages);

int count_large(std::span<const Relation> indexes);

// Whether the index's last pass of this kind tells how long the next will take.
enum class Outlook : std::uint8_t { as_last_time, no_work, full_scan };

// One index in one pass, as index/am describes it.
struct IndexFacts {
    Oid indexrelid = InvalidOid;
    BlockNumber pages = 0;
    Restriction restriction = Restriction::none;
    io::ReadOrder read_order = io::ReadOrder::none;
    Outlook outlook = Outlook::as_last_time;
    model::Duration work_per_page{}; // a guess, for want of a timing
    bool is_done = false;            // in this pass
    bool sleeps_only_locked = false; // each of its delay points may have a buffer locked
};

struct Conditions {
    model::Rate rate;
    model::Duration wait_per_page{}; // for the disk, in this vacuum so far
};

struct PassPlan {
    std::span<IndexFacts> facts; // in the server's order
    // The indexes that do not run alone, in the order in which a parallel pass starts them: those
    // that only the leader may take, then the rest, each longest first.
    std::span<model::Job> jobs;
    int workers = 0;
    const char *bound_by = nullptr;                         // what keeps it from more
    model::SerialReason reason = model::SerialReason::none; // if it has none
    bool worth_measuring = false; // a later plan could use these indexes' timings

    // Lowers the number of workers to a limit, if it is above.
    void cap(int limit, const char *name, model::SerialReason reason_if_none);

    void free() const;
};

// Takes over the facts, which are palloc'd.
PassPlan plan_pass(std::span<IndexFacts> facts, Phase phase, const WorkerPolicy &policy,
                   const Conditions &conditions);

} // namespace parvac::plan
