#pragma once

#include <cstdint>

namespace parvac::model
{

// Who started a vacuum or an analyze. The history file holds these values: only append.
enum class RunKind : std::uint8_t { manual, autovacuum, scheduler };

// The scheduler's are autovacuums in every way that a user can see.
constexpr bool is_automatic(RunKind kind)
{
    return kind != RunKind::manual;
}

} // namespace parvac::model
