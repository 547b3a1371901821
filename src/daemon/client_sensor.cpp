#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

#include <sched.h>

#include "parvac/daemon/client_sensor.hpp"
#include "parvac/pg/memory.hpp"
#include "parvac/pg/processes.hpp"

extern "C" {
#include "storage/fd.h"
#include "utils/memutils.h"
}

namespace parvac::daemon
{
namespace
{

constexpr int most_idle_steps = 8;
// In a step. An idle session takes less to catch up with changes to the catalogs.
constexpr model::Duration least_activity = std::chrono::milliseconds(1);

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
            session = {.pid = state.pid, .samples = session.samples, .times = std::nullopt};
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

std::optional<model::ClientLoad> ClientSensor::read(model::Time now)
{
    KernelTimes total;
    int all_samples = 0;
    int covered_samples = 0;
    // Those that seem idle too, since the samples miss a session with short requests.
    for (Session &session : sessions_) {
        const int samples = std::exchange(session.samples, 0);
        all_samples += samples;
        session.active_steps = std::max(session.active_steps - 1, 0);
        const auto before = std::exchange(
            session.times, session.pid != 0 ? KernelTimes::of(session.pid) : std::nullopt);
        if (before && session.times) {
            const model::Duration running = session.times->running - before->running;
            if (running >= least_activity)
                session.active_steps = most_idle_steps;
            total.running += running;
            total.runnable += session.times->runnable - before->runnable;
            total.slices += session.times->slices - before->slices;
            covered_samples += samples;
        }
    }

    const std::optional<model::Time> since = std::exchange(read_at_, now);
    const double samples = std::exchange(samples_, 0);
    const double sum = std::exchange(waiting_sum_, 0);
    const double squares = std::exchange(waiting_squares_, 0);
    if (!since || samples == 0)
        return std::nullopt;

    // Sessions that came or went in this step are taken to do as the others. If the kernel has told
    // of none, all that is known is that not more can run than there are cores.
    const model::Seconds time = now - *since;
    const double uncovered = (all_samples - covered_samples) / samples;
    const model::Seconds measured = total.running + total.runnable;
    const double running_share = covered_samples > 0 && measured.count() > 0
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
        .wakeups = static_cast<double>(total.slices) / time.count()};
}

} // namespace parvac::daemon
