// Keeps a lasting trouble from flooding the log.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "parvac/model/units.hpp"

namespace parvac::model
{

// Lets each cause be reported once in ten minutes, and only a few causes in that time.
class WarningLimit
{
public:
    // If so, the caller is taken to report it.
    bool admits(std::uint64_t cause, Time now);

private:
    struct Report {
        std::uint64_t cause = 0;
        std::optional<Time> at;
    };

    std::array<Report, 8> reports_{};
};

} // namespace parvac::model
