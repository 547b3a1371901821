#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

#include <sched.h>

#include "parvac/daemon/client_sensor.hpp"
#include "parvac/pg/memory.hpp"
#include "parvac/pg/processes.hpp"

extern "C" {
#include "common/pg_prng.h"
#include "storage/fd.h"
#include "utils/memutils.h"
}

namespace parvac::daemon
{
namespace
{

// Of each kind. A reading costs three system calls.
constexpr double most_read_sessions = 64;
constexpr int most_idle_steps = 8;
// In a step. An idle session takes less to catch up with changes to the catalogs.
constexpr model::Duration least_activity = std::chrono::milliseconds(1);

// Picks evenly among so many sessions, from a random start, so that each has the same chance.
class Draw
{
public:
    explicit Draw(int sessions) : weight_(std::max(sessions / most_read_sessions, 1.0)) {}

    // How many the next session stands for: 0 if it is not picked.
    double next()
    {
        if (--until_pick_ >= 0)
            return 0;
        until_pick_ += weight_;
        return weight_;
    }

private:
    double weight_;
    double until_pick_ = weight_ * pg_prng_double(&pg_global_prng_state);
};

} // namespace

std::optional<ClientSensor::KernelTimes> ClientSensor::KernelTimes::of(int pid)
{
    FILE *file = AllocateFile(psprintf("/proc/%d/schedstat", pid), "r");
    if (file == nullptr)
        return std::nullopt;
    long long running = 0;
    long long runnable = 0;
    long long slices = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel writes these
    const bool is_whole = fscanf(file, "%lld %lld %lld", &running, &runnable, &slices) == 3;
    FreeFile(file);
    if (!is_whole || running == 0)
        return std::nullopt;
    return KernelTimes{model::Duration(running), model::Duration(runnable), slices};
}

ClientSensor::ClientSensor()
{
    MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
    sessions_ = pg::palloc_span<Session>(MaxBackends);
    MemoryContextSwitchTo(previous);
}

double ClientSensor::cores()
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

void ClientSensor::restart()
{
    std::ranges::fill(sessions_, Session{});
    read_at_.reset();
    samples_ = 0;
    waiting_sum_ = waiting_squares_ = 0;
}

model::Duration ClientSensor::sample()
{
    int waiting = 0;
    for (int number = 0; number < MaxBackends; number++) {
        const pg::ClientState state = pg::ClientState::of(number);
        Session &session = sessions_[number];
        if (session.pid != state.pid)
            session = {.pid = state.pid, .samples = session.samples, .kind = {}, .times = {}};
        if (state.doing == pg::ClientState::Doing::other)
            continue;
        session.active_steps = most_idle_steps;
        (state.doing == pg::ClientState::Doing::work ? session.samples : waiting)++;
    }
    samples_++;
    waiting_sum_ += waiting;
    waiting_squares_ += waiting * waiting;
    return std::chrono::milliseconds(samples_often_ ? 4 : 48); // a wait is rounded up
}

ClientSensor::Usage ClientSensor::end_step()
{
    Usage usage;
    int represented_samples = 0;
    bool kernel_answers = false;
    for (Session &session : sessions_) {
        const int samples = std::exchange(session.samples, 0);
        (session.kind ? represented_samples : usage.other_samples) += samples;
        session.active_steps = std::max(session.active_steps - 1, 0);

        const std::optional<KernelTimes> before = std::exchange(session.times, std::nullopt);
        if (before && (session.times = KernelTimes::of(session.pid))) {
            const model::Duration running = session.times->running - before->running;
            if (running >= least_activity)
                session.active_steps = most_idle_steps;
            usage.running += session.weight * running;
            usage.runnable += session.weight * (session.times->runnable - before->runnable);
            usage.slices +=
                session.weight * static_cast<double>(session.times->slices - before->slices);
            kernel_answers = true;
        }
        if (session.pid != 0)
            session.kind = 4 * samples > samples_ ? busy : session.is_active() ? active : idle;
    }
    (kernel_answers ? usage.samples : usage.other_samples) += represented_samples;
    return usage;
}

// The samples miss a session with short requests, so those that seem idle are read too.
void ClientSensor::begin_step()
{
    for (const Kind kind : {idle, active, busy}) {
        Draw draw(static_cast<int>(std::ranges::count(sessions_, kind, &Session::kind)));
        for (Session &session : sessions_) {
            if (session.kind != kind)
                continue;
            session.weight = draw.next();
            if (session.weight == 0)
                session.times.reset();
            else if (!session.times)
                session.times = KernelTimes::of(session.pid);
        }
    }
}

std::optional<model::ClientLoad> ClientSensor::read(model::Time now)
{
    const Usage total = end_step();
    begin_step();

    const std::optional<model::Time> since = std::exchange(read_at_, now);
    const double samples = std::exchange(samples_, 0);
    const double sum = std::exchange(waiting_sum_, 0);
    const double squares = std::exchange(waiting_squares_, 0);
    if (!since || samples == 0)
        return std::nullopt;

    // Sessions that the kernel's figures leave out are taken to do as the others. If there are none
    // of those, all that is known is that not more can run than there are cores.
    const model::Seconds time = now - *since;
    const double uncovered = total.other_samples / samples;
    const model::Seconds measured = total.running + total.runnable;
    const double running_share = total.samples > 0 && measured.count() > 0
                                     ? total.running / measured
                                     : std::min(cores() / std::max(uncovered, 1.0), 1.0);
    const double for_core = total.runnable / time + uncovered * (1 - running_share);
    const double for_storage = sum / samples;
    const double running = total.running / time + uncovered * running_share;

    // Each sample wakes this process, and on a full machine that alone costs the clients.
    samples_often_ = for_storage > 0.02 && running + for_core <= cores();
    return model::ClientLoad{
        .running = running,
        .waiting = for_core + for_storage,
        .noise = std::sqrt(std::max(squares / samples - for_storage * for_storage, 0.0) / samples),
        .for_core = for_core,
        .sessions = static_cast<double>(std::ranges::count_if(sessions_, &Session::is_active)),
        .wakeups = total.slices / time.count()};
}

} // namespace parvac::daemon
