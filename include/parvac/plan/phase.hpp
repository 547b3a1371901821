#pragma once

#include <cstdint>

namespace parvac::plan
{

// The kinds of index pass. A cleanup is quite another job when no bulk delete came before it.
enum class Phase : std::uint8_t { bulk_delete, cleanup_after_delete, cleanup_only };

} // namespace parvac::plan
