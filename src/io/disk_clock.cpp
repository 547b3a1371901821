#include <algorithm>

#include <sys/resource.h>

#include "parvac/io/disk_clock.hpp"
#include "parvac/pg/buffers.hpp"
#include "parvac/pg/clock.hpp"

namespace parvac::io
{
namespace
{

constexpr model::Duration slowest_read = std::chrono::milliseconds(10);
constexpr std::int64_t fewest_reads = 128;

model::Duration to_duration(const timeval &time)
{
    return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

} // namespace

model::Duration DiskWait::per_page() const
{
    return pages_read >= fewest_reads ? time / pages_read : model::Duration::zero();
}

DiskClock DiskClock::read(const budget::Payer &payer)
{
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);

    DiskClock clock;
    clock.stalled_ = pg::now().time_since_epoch() - to_duration(usage.ru_utime) -
                     to_duration(usage.ru_stime) - payer.own_spend().asleep -
                     payer.time_given_away();
    clock.stalls_ = usage.ru_nvcsw - payer.sleeps();
    clock.pages_read_ = pg::pages_read();
    return clock;
}

DiskWait DiskClock::since(const DiskClock &start, model::Duration idle) const
{
    const std::int64_t reads = pages_read_ - start.pages_read_;
    const model::Duration time = std::min(stalled_ - start.stalled_ - idle,
                                          std::min(stalls_ - start.stalls_, reads) * slowest_read);
    return {std::max(time, model::Duration::zero()), reads};
}

} // namespace parvac::io
