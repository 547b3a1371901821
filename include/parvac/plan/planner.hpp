// Gathers what the catalogs, the settings and the notes say, and has the model plan a pass.
#pragma once

#include <optional>
#include <span>

#include "parvac/model/diagnosis.hpp"
#include "parvac/model/plan.hpp"
#include "parvac/options/table_options.hpp"
#include "parvac/pg/vacuum.hpp"
#include "parvac/plan/phase.hpp"

namespace parvac::vacuum
{

// What holds for all passes of one vacuum.
struct WorkerPolicy {
    bool autovacuum = false;
    std::optional<int> requested;                         // else the plan decides
    model::SerialReason veto = model::SerialReason::none; // why there may be no workers at all

    static WorkerPolicy for_autovacuum(Relation table, const options::TableOptions &options,
                                       bool skips_indexes);
    static WorkerPolicy for_manual_vacuum(Relation table, const VacuumParams &params);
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

// Whether the server's own parallel vacuum would take a worker for these indexes.
bool has_several_large(std::span<const Relation> indexes);

struct IndexFacts {
    BlockNumber pages = 0;
    Restriction restriction = Restriction::none;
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

// first_pass: no index has been called yet in this vacuum.
PassPlan plan_pass(std::span<const Relation> indexes, Phase phase, bool first_pass,
                   const WorkerPolicy &policy, model::Rate rate);

} // namespace parvac::vacuum
