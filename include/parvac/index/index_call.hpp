// One call of an index's access method, in whichever process: shown, measured and paid for.
#pragma once

#include "parvac/intercept/index_methods.hpp"
#include "parvac/model/units.hpp"
#include "parvac/index/dead_lookup.hpp"
#include "parvac/plan/phase.hpp"

namespace parvac::vacuum
{

struct Effort {
    model::Duration elapsed{};
    model::Duration asleep{};
    std::int64_t cost = 0;
};

struct IndexCall {
    int leader = 0; // its backend number
    int index = 0;  // its place in the server's order
    Phase phase = Phase::bulk_delete;
    intercept::IndexMethods methods;
    DeadLookup dead;

    // Takes and returns the statistics as the access method does.
    IndexBulkDeleteResult *run(IndexVacuumInfo &info, IndexBulkDeleteResult *stats,
                               Effort &effort) const;
};

} // namespace parvac::vacuum
