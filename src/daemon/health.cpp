#include "parvac/daemon/health.hpp"
#include "parvac/pg/clock.hpp"

namespace parvac::daemon
{
namespace
{

struct Shared {
    pg_atomic_uint64 beat_at{};
    pg_atomic_flag has_started{};
    QueueHealth queue;
};

LWLock *health_lock;
Shared *shared;

} // namespace

const pg::SharedRegion health_region = {
    "parvac health",
    [](pg::Carver &carver) { shared = carver.take_one<Shared>(); },
    [](LWLock *region_lock) {
        health_lock = region_lock;
        pg_atomic_init_u64(&shared->beat_at, 0);
        pg_atomic_init_flag(&shared->has_started);
    },
};

void beat()
{
    pg_atomic_write_u64(&shared->beat_at, pg::now().time_since_epoch().count());
}

model::Duration time_since_beat()
{
    const model::Duration beat_at(pg_atomic_read_u64(&shared->beat_at));
    return pg::now().time_since_epoch() - beat_at;
}

bool claim_first_start()
{
    return pg_atomic_test_set_flag(&shared->has_started);
}

void publish_health(const QueueHealth &health)
{
    pg::locked(health_lock, LW_EXCLUSIVE, [&] { shared->queue = health; });
}

QueueHealth queue_health()
{
    QueueHealth health;
    pg::locked(health_lock, LW_SHARED, [&] { health = shared->queue; });
    return health;
}

} // namespace parvac::daemon
