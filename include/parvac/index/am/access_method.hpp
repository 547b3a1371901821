// What parvac knows of an index access method beyond what its IndexAmRoutine says. Each built-in
// one has a file here; any other is treated by the defaults.
#pragma once

#include <span>

#include "parvac/index/dead_lookup.hpp"
#include "parvac/intercept/index_methods.hpp"
#include "parvac/plan/planner.hpp"

namespace parvac::index::am
{

struct AccessMethod {
    // Amends the defaults.
    void (*describe)(Relation index, plan::Phase phase, model::RunKind kind,
                     plan::IndexFacts &facts) = nullptr;

    // Stands around the method's bulk delete, in each pass but the first.
    IndexBulkDeleteResult *(*delete_again)(const intercept::IndexMethods &methods,
                                           IndexVacuumInfo &info, IndexBulkDeleteResult *stats,
                                           const DeadLookup &dead, model::RunKind kind) = nullptr;

    static const AccessMethod &of(Relation index);
};

extern const AccessMethod brin, btree, gin, gist, hash;

// Palloc'd, in the same order.
std::span<plan::IndexFacts> describe(std::span<const Relation> indexes, plan::Phase phase,
                                     model::RunKind kind);

} // namespace parvac::index::am
