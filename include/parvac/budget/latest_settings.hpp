// The settings that a reload must bring to running vacuums. Those cannot reload themselves: a
// manual one does so only between statements, and none may in parallel mode.
//
// Locking: one LWLock covers what is published here.
#pragma once

#include "parvac/model/units.hpp"
#include "parvac/pg/memory.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace parvac::budget
{

extern const pg::SharedRegion latest_settings_region;

// What a vacuum consults before each table or pass.
struct LatestSettings {
    bool enabled = true;
    int pool_limit = 0;
    bool pool_is_default = true;
    model::Rate ceiling;
    TimestampTz loaded_at = 0;
};

// This process's settings or the supervisor's, whichever were read from the file later.
LatestSettings latest_settings();

// For the supervisor, at its start and after each reload.
void publish_latest_settings();

} // namespace parvac::budget
