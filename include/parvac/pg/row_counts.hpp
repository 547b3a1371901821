// What the server lets others know of the dead rows of the table that this process is vacuuming.
#pragma once

#include <cstdint>
#include <optional>

#include "parvac/model/dead_rows.hpp"
#include "parvac/pg/server.hpp"

namespace parvac::pg
{

// From the cumulative statistics. Empty while track_counts is off.
std::optional<model::TableCounts> table_counts(Relation table);

// The dead item identifiers that the vacuum which has just ended had collected last, whether it
// then removed them or not. Empty while track_activities is off.
std::optional<std::int64_t> last_dead_items();

} // namespace parvac::pg
