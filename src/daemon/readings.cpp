#include <algorithm>

#include "parvac/daemon/database_watch.hpp"
#include "parvac/pg/autovacuum.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/processes.hpp"

extern "C" {
#include "postmaster/autovacuum.h"
#include "utils/timestamp.h"
}

namespace parvac::daemon
{

Readings::Readings(const Conditions &current, const std::span<DatabaseWatch> &databases)
    : conditions(current), now(pg::now()), timestamp(GetCurrentTimestamp()), next(pg::next_ids()),
      naptime(std::chrono::seconds(autovacuum_naptime)), databases_(databases)
{
}

std::span<const monitor::Holder> Readings::holders()
{
    if (!holders_) {
        const std::span<monitor::Holder> holders = monitor::unnamed_horizon_holders();
        for (monitor::Holder &holder : holders) {
            if (const DatabaseWatch *database = find_database(databases_, holder.database)) {
                holder.database_name = database->record.name;
                holder.encoding = database->record.encoding;
            }
        }
        holders_ = holders;
    }
    return *holders_;
}

std::span<const monitor::RunView> Readings::vacuums()
{
    if (!vacuums_)
        vacuums_ = monitor::running_vacuums();
    return *vacuums_;
}

bool Readings::is_being_autovacuumed(Oid database, Oid relid)
{
    return std::ranges::any_of(vacuums(), [&](const monitor::RunView &run) {
        return run.identity.relid == relid && is_automatic(run.identity.kind) &&
               pg::ProcessFacts::of(run.pid).database == database;
    });
}

model::Duration Readings::naptime_of(const TableTraits &table) const
{
    return table.naptime > 0 ? std::chrono::round<model::Duration>(model::Seconds(table.naptime))
                             : naptime;
}

} // namespace parvac::daemon
