// What the plan has learned about this database's tables and indexes: a bounded cache, apart from
// the history, which a thousand small tables would flush.
//
// Locking: one LWLock covers it. Each leader alone writes its own mark of a parallel pass.
#pragma once

#include <optional>

#include "parvac/model/units.hpp"
#include "parvac/pg/memory.hpp"
#include "parvac/plan/phase.hpp"

namespace parvac::plan
{

extern const pg::SharedRegion timings_region;

struct IndexTiming {
    model::Duration work{}; // without sleep
    model::Cost cost = 0;
    BlockNumber pages = 0;
};

std::optional<IndexTiming> last_timing(Oid index, Phase phase);
void remember_timing(Oid index, Phase phase, const IndexTiming &timing);

// Whether the table's next vacuum is to be serial, because a parallel pass failed.
bool has_failed_pass(Oid table);
void remember_failed_pass(Oid table);
void forget_failed_pass(Oid table);

// The table whose parallel pass this process leads, or InvalidOid. If the server crashes
// meanwhile, the pass counts as failed: it may have been the cause.
void mark_parallel_pass(Oid table);

} // namespace parvac::plan
