// The running ANALYZEs, for others to watch.
//
// Locking: one LWLock covers it all.
#pragma once

#include <span>

#include "parvac/budget/accounts.hpp"
#include "parvac/model/run_kind.hpp"
#include "parvac/monitor/records.hpp"

namespace parvac::monitor
{

extern const pg::SharedRegion analyses_region;

// An analysis may be shown only while its claim is open. Neither function raises an error.
void show_analysis(const TableIdentity &table, model::RunKind kind);
void hide_analysis();

struct AnalysisView {
    TableIdentity table;
    model::RunKind kind = model::RunKind::manual;
    int pid = 0;
    model::Rate rate;
    std::int64_t cost = 0;
};

// A palloc'd copy.
std::span<AnalysisView> running_analyses();

} // namespace parvac::monitor
