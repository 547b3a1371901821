#include <algorithm>

#include "parvac/model/census_plan.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;

// A little under a tick, so that a tick which comes early is not lost.
constexpr Duration least_pause = 900ms;

Duration pause_after(int failures, Duration naptime)
{
    const Duration doubled = least_pause * (1 << std::clamp(failures - 1, 0, 16));
    return std::max(least_pause, std::min(doubled, naptime));
}

} // namespace

void Allowance::earn(Seconds elapsed)
{
    left_ = std::min(limit_, left_ + share_ * elapsed);
}

bool is_dormant(bool has_statistics, Ages ages, Ages server_freeze_ages)
{
    const Ages early = early_ages(server_freeze_ages);
    return !has_statistics && ages.xid <= early.xid && ages.mxid <= early.mxid;
}

std::optional<CensusNeed> CensusNeed::of(const CensusRecord &record, Time now, Duration naptime,
                                         const Allowance &allowance)
{
    const Duration idle = now - record.tried_at;
    if (record.dormant)
        return std::nullopt;
    if (!record.taken_at && record.failures == 0)
        return CensusNeed{Kind::first, record.xid_age};
    if (idle < pause_after(record.failures, naptime))
        return std::nullopt;

    const bool napped = idle >= naptime;
    if ((record.outdated || record.failures > 0) && (napped || allowance.has_some()))
        return CensusNeed{Kind::outdated, idle.count()};
    if (record.in_doubt && napped && allowance.has_plenty())
        return CensusNeed{Kind::routine, idle.count()};
    return std::nullopt;
}

int slots_left_free(int max_worker_processes)
{
    return std::clamp(max_worker_processes / 2 - 1, 1, 3);
}

bool should_refresh(bool changed, Duration since_last, Duration naptime, const Allowance &allowance)
{
    const bool napped = since_last >= naptime;
    return changed ? napped || allowance.has_some() : napped && allowance.has_plenty();
}

} // namespace parvac::model
