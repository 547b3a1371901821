#include <array>

#include "parvac/model/queue_state.hpp"

namespace parvac::model
{

const char *name_of(QueueState state)
{
    constexpr std::array names = {"running", "waiting", "held back", "locked", "disabled"};
    return names[static_cast<std::size_t>(state)];
}

SwitchedOff switched_off(const Assessment &table, bool table_enabled, Switches switches,
                         Ages server_freeze_ages)
{
    if (table.ages.xid > server_freeze_ages.xid || table.ages.mxid > server_freeze_ages.mxid)
        return SwitchedOff::nothing;
    if (!table_enabled && !is_past_freeze_age(table.reason))
        return SwitchedOff::table_option;
    if (!switches.autovacuum)
        return SwitchedOff::autovacuum;
    return switches.track_counts ? SwitchedOff::nothing : SwitchedOff::track_counts;
}

bool would_gain_age(const Assessment &table, Horizon horizon)
{
    return table.ages.mxid > early_ages(table.freeze_ages).mxid ||
           table.ages.xid - horizon.age >= table.freeze_ages.xid / 10;
}

bool is_held_back(const Assessment &table, Horizon horizon, std::uint32_t last_tried)
{
    if (table.reason == Reason::wraparound)
        return horizon.age > table.freeze_ages.xid;
    if (table.reason == Reason::freeze_ahead)
        return !would_gain_age(table, horizon);
    return table.reason == Reason::dead_rows && horizon.xid == last_tried;
}

QueueState state_of(bool running, const Obstacles &obstacles)
{
    if (running)
        return QueueState::running;
    if (obstacles.switched_off != SwitchedOff::nothing)
        return QueueState::disabled;
    if (obstacles.locked)
        return QueueState::locked;
    return obstacles.held_back ? QueueState::held_back : QueueState::waiting;
}

} // namespace parvac::model
