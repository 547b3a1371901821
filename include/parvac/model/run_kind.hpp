#pragma once

#include <cstdint>

namespace parvac::model
{

// Who started a vacuum or an analyze.
enum class RunKind : std::uint8_t { manual, autovacuum };

} // namespace parvac::model
