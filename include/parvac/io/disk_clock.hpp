// Estimates how long this process has waited for the disk, without track_io_timing: the time in
// which it neither ran nor slept. A wait for a core or a lock looks the same, so no more is
// believed than its reads, and the times that it gave up its core, can explain.
#pragma once

#include <cstdint>

#include "parvac/budget/payer.hpp"

namespace parvac::io
{

struct DiskWait {
    model::Duration time{};
    std::int64_t pages_read = 0;

    // 0, until there have been enough reads to tell.
    [[nodiscard]] model::Duration per_page() const;
};

class DiskClock
{
public:
    static DiskClock read(const budget::Payer &payer);

    // idle is the time that the process has spent meanwhile in other waits that it knows of.
    [[nodiscard]] DiskWait since(const DiskClock &start, model::Duration idle) const;

private:
    model::Duration stalled_{};
    std::int64_t stalls_ = 0;
    std::int64_t pages_read_ = 0;
};

} // namespace parvac::io
