// One call of an index's access method, in whichever process: shown, measured and paid for.
#pragma once

#include "parvac/index/dead_lookup.hpp"
#include "parvac/index/participant.hpp"
#include "parvac/intercept/index_methods.hpp"
#include "parvac/plan/phase.hpp"

namespace parvac::index
{

struct Effort {
    model::Duration elapsed{};
    model::Duration asleep{};
    std::int64_t cost = 0;
};

struct IndexCall {
    int index = 0; // its place in the server's order
    plan::Phase phase = plan::Phase::bulk_delete;
    io::ReadOrder read_order = io::ReadOrder::none;
    intercept::IndexMethods methods;
    DeadLookup dead;

    // Takes and returns the statistics as the access method does.
    IndexBulkDeleteResult *run(Participant &self, IndexVacuumInfo &info,
                               IndexBulkDeleteResult *stats, Effort &effort) const;
};

} // namespace parvac::index
