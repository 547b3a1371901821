// From the server's cost settings and a table's options to the terms of a claim.
#pragma once

#include <optional>

#include "parvac/model/ledger.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace parvac::budget
{

// Whether a value was set for the database, the role or the session, where no reload reaches.
inline bool is_pinned(GucSource source)
{
    return source > PGC_S_ARGV;
}

// The settings that a reload changes. Negative autovacuum values mean "as for VACUUM".
struct CostSettings {
    double delay_ms = 0;
    int limit = 0;
    double autovacuum_delay_ms = -1;
    int autovacuum_limit = -1;
    model::Seconds max_lag{};

    // What this process sees, leaving aside any SET.
    static CostSettings current();

    [[nodiscard]] model::Rate autovacuum_rate() const;
};

// What one vacuum brings along, and no reload overrides.
struct CostSource {
    bool autovacuum = false;
    std::optional<double> table_delay_ms;
    std::optional<int> table_limit;
    // Set for the database, the role or the session.
    std::optional<double> pinned_delay_ms;
    std::optional<int> pinned_limit;
    std::optional<model::Seconds> pinned_max_lag;

    static CostSource for_manual_vacuum();

    // Reads the catalogs only for a TOAST table.
    static CostSource for_autovacuum(Relation table);

    [[nodiscard]] double delay_ms(const CostSettings &settings) const;
    [[nodiscard]] int limit(const CostSettings &settings) const;
    [[nodiscard]] model::Terms terms(const CostSettings &settings) const;
};

// parvac.max_cost_rate as this process sees it.
model::Rate configured_ceiling();

} // namespace parvac::budget
