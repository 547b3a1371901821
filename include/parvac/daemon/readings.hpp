// What one round of the supervisor goes by. The costlier readings are taken when first asked for.
#pragma once

#include <optional>
#include <span>

#include "parvac/daemon/queue_row.hpp"
#include "parvac/monitor/activity.hpp"

namespace parvac::daemon
{

class DatabaseWatch;

class Readings
{
public:
    // The databases, by OID, give the holders theirs by name.
    Readings(const Conditions &current, const std::span<DatabaseWatch> &databases);

    std::span<const monitor::Holder> holders();
    std::span<const monitor::RunView> vacuums();
    bool is_being_autovacuumed(Oid database, Oid relid);
    [[nodiscard]] model::Duration naptime_of(const TableTraits &table) const;

    const Conditions &conditions;
    const model::Time now;
    const TimestampTz timestamp;
    const model::Ids next;
    const model::Duration naptime;

private:
    const std::span<DatabaseWatch> &databases_;
    std::optional<std::span<const monitor::Holder>> holders_;
    std::optional<std::span<const monitor::RunView>> vacuums_;
};

} // namespace parvac::daemon
