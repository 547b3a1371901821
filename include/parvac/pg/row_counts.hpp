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

} // namespace parvac::pg
