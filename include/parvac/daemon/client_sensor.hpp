// Measures how much of their time the clients' sessions run, and wait for the disk, WAL or a core.
//
// Waits for the disk and WAL are sampled from the wait events. The server cannot see a wait for a
// core, but the kernel counts it exactly for each process. /proc/pressure would count the vacuum
// too, and in a container the whole host.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "parvac/model/boost.hpp"

namespace parvac::daemon
{

class ClientSensor
{
public:
    ClientSensor();

    static double cores();

    // Returns when to call it again.
    model::Duration sample();
    // Since the last call. None for the first.
    std::optional<model::ClientLoad> read(model::Time now);
    void restart();

private:
    struct KernelTimes {
        model::Duration running{};
        model::Duration runnable{};
        std::int64_t slices = 0;

        static std::optional<KernelTimes> of(int pid);
    };

    struct Session {
        int pid = 0;
        int samples = 0;      // in which it was not waiting for anything that the server knows of
        int active_steps = 0; // for which it still counts as active, if it does no more
        std::optional<KernelTimes> times; // at the last reading

        [[nodiscard]] bool is_active() const { return pid != 0 && active_steps > 0; }
    };

    std::span<Session> sessions_; // by backend number
    std::optional<model::Time> read_at_;
    bool samples_often_ = false;
    int samples_ = 0;
    double waiting_sum_ = 0;
    double waiting_squares_ = 0;
};

} // namespace parvac::daemon
