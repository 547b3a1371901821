// The dead set as an index access method sees it: built from the server's store, checked against
// the server's callback, and offered as a callback of the same type.
#pragma once

#include <optional>

#include "parvac/model/dead_set.hpp"
#include "parvac/pg/vacuum.hpp"

namespace parvac::index
{

struct DeadLookup {
    IndexBulkDeleteCallback callback = nullptr;
    void *state = nullptr;

    // The set must outlive the lookup.
    static DeadLookup in(model::DeadSet &set);
};

// Nothing, if no form fits in this vacuum's memory limit.
std::optional<model::DeadSetLayout> plan_dead_set(const DeadLookup &server, model::RunKind kind);

// Fills the words. Warns and returns nothing if the result disagrees with the server.
std::optional<model::DeadSet>
build_dead_set(const DeadLookup &server, const model::DeadSetLayout &layout, model::Word *words);

} // namespace parvac::index
