// Values as the views show them.
#pragma once

#include <cstdint>
#include <optional>

#include "parvac/model/run_kind.hpp"
#include "parvac/monitor/records.hpp"

namespace parvac::monitor
{

inline double in_ms(model::Duration time)
{
    return model::Milliseconds(std::chrono::round<std::chrono::microseconds>(time)).count();
}

inline std::optional<int> unless_zero(int number)
{
    return number != 0 ? std::optional(number) : std::nullopt;
}

inline const char *started_by(model::RunKind kind)
{
    if (kind == model::RunKind::scheduler)
        return "scheduler";
    return kind == model::RunKind::manual ? "manual" : "autovacuum";
}

} // namespace parvac::monitor
