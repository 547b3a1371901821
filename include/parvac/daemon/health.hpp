// How the supervisor and its queue are doing, for parvac.status.
//
// Locking: one LWLock covers the queue's health. The pulse is atomic, so that it can be read
// whatever a stopped supervisor holds.
#pragma once

#include <cstdint>

#include "parvac/model/schedule.hpp"
#include "parvac/pg/memory.hpp"

namespace parvac::daemon
{

extern const pg::SharedRegion health_region;

void beat();
model::Duration time_since_beat();

// True once after the server has started.
bool claim_first_start();

struct QueueHealth {
    enum class Trouble : std::uint8_t {
        none,
        no_worker_slot,
        catalog_locked,
        census_interrupted,
        census_fault,
        census_stuck,
        no_shared_memory,
        track_counts_off,
        turned_off,
        supervisor_fault,
    };

    Trouble trouble = Trouble::none;
    Oid database = InvalidOid; // whose census failed
    std::int64_t rows_left_out = 0;
    int databases = 0;
    int databases_read = 0;
    model::Move::Lack scheduler_lack = model::Move::Lack::nothing;
};

void publish_health(const QueueHealth &health);
QueueHealth queue_health();

} // namespace parvac::daemon
