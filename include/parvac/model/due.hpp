// Whether autovacuum would take a table, and why.
#pragma once

#include <cstdint>

namespace parvac::model
{

// Of several that apply, the first counts. The history file holds these values: only append.
enum class Reason : std::uint8_t { none, wraparound, multixact, dead_rows, inserts, analyze };

// As users see it; null for Reason::none, and for a value that is not in the enum.
const char *name_of(Reason reason);

} // namespace parvac::model
