// What the plan has learned about this database's tables and indexes: a bounded cache, apart from
// the history, which a thousand small tables would flush.
//
// Locking: one LWLock covers it. Each leader alone writes its own mark of a parallel pass.
#pragma once

#include <optional>

#include "parvac/model/units.hpp"
#include "parvac/pg/memory.hpp"
#include "parvac/plan/phase.hpp"

namespace parvac::vacuum
{

extern const pg::SharedRegion notes_region;

struct Measurement {
    model::Duration work{}; // without sleep
    model::Cost cost = 0;
    BlockNumber pages = 0;
};

std::optional<Measurement> last_measurement(Oid index, Phase phase);
void note_measurement(Oid index, Phase phase, const Measurement &measurement);

// Whether the table's next vacuum is to be serial, because a parallel pass failed.
bool has_failure_note(Oid table);
void note_failure(Oid table);
void clear_failure_note(Oid table);

// The table whose parallel pass this process leads, or InvalidOid. If the server crashes
// meanwhile, the pass counts as failed: it may have been the cause.
void note_parallel_pass(Oid table);

} // namespace parvac::vacuum
