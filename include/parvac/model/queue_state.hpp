// What a table in the queue is waiting for.
#pragma once

#include <cstdint>

#include "parvac/model/due.hpp"

namespace parvac::model
{

enum class QueueState : std::uint8_t { running, waiting, held_back, locked, disabled };

const char *name_of(QueueState state);

// The setting that keeps autovacuum from a table.
enum class SwitchedOff : std::uint8_t {
    nothing,
    autovacuum,
    track_counts,
    table_option,
    scheduler, // which alone would take it
};

struct Switches {
    bool autovacuum = true;
    bool track_counts = true;
    bool scheduler = true;
};

// No setting stops a vacuum against wraparound. But while autovacuum is off, the server starts a
// worker only at its own freeze ages, and not at a table's lower ones.
SwitchedOff switched_off(const Assessment &table, bool table_enabled, Switches switches,
                         Ages server_freeze_ages);

// The oldest XID that something still needs.
struct Horizon {
    std::uint32_t xid = 0;
    std::int32_t age = 0;
};

// Whether a vacuum would take a tenth of the freeze age, at least, off a table that is due for age.
bool would_gain_age(const Assessment &table, Horizon horizon);

// Whether a vacuum would leave the table as due as it is. For dead rows that takes a vacuum which
// has tried: `last_tried` is the horizon under which the last one had to leave some, or 0.
bool is_held_back(const Assessment &table, Horizon horizon, std::uint32_t last_tried);

struct Obstacles {
    SwitchedOff switched_off = SwitchedOff::nothing;
    bool locked = false;
    bool held_back = false;
};

// Of several obstacles, names the one that autovacuum meets first.
QueueState state_of(bool running, const Obstacles &obstacles);

} // namespace parvac::model
