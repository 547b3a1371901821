// How many times their configured rate autovacuums may spend without harm to the clients.
//
// Harm is waiting, for the disk, WAL or a core, beyond what the same clients do at a boost of 1.
// The boost rises gently while there is none and falls fast when there is. It goes back to 1 to
// measure that baseline whenever the load has changed, and now and then regardless: else the
// boosted state would become the baseline.
//
//   20 ┤      ╭──╮                                ╭───
//      │     ╱   │      ╱╲╱╲╱╲╱╮ ╭╲╱╲            ╱
//    1 ┼────╯    ╰─────╯       ╰─╯   ╰──────────╯
//        no clients   a light load    a heavy one   none
#pragma once

#include <optional>

#include "parvac/model/units.hpp"

namespace parvac::model
{

inline constexpr std::chrono::milliseconds boost_step{250};

// Over one step, as the mean number of sessions.
struct ClientLoad {
    double running = 0;
    double waiting = 0;
    double noise = 0;    // the standard error of `waiting`
    double for_core = 0; // of those waiting
    double sessions = 0; // that have done anything lately
    double wakeups = 0;  // a second: about one for each request
};

class BoostController
{
public:
    explicit BoostController(double cores) : cores_(cores) {}

    // Returns the boost for the next step, from 1 to the most.
    double step(std::optional<ClientLoad> load, Time now, double most);

    [[nodiscard]] bool is_held_by_clients() const { return is_held_; }

    // Whether clients could notice harm, and leave fewer than two cores for each of the vacuums.
    [[nodiscard]] bool is_crowded(int vacuums) const;

private:
    struct Baseline {
        ClientLoad load;
        int steps = 0;
        Time at{};

        [[nodiscard]] bool resembles(const ClientLoad &other) const;
        void add(const ClientLoad &more, Time now);
    };

    [[nodiscard]] bool are_at_leisure() const;
    [[nodiscard]] double tolerance() const;
    void follow_harm(const ClientLoad &load);
    void measure_again(double then_resume);

    double cores_;
    double boost_ = 1;
    double resume_at_ = 1;      // once the baseline is measured, if the load is still the same
    double harmful_ = infinity; // the boost that last did harm
    double recent_waiting_ = 0;
    double excess_ = 0; // smoothed
    bool is_held_ = false;
    Baseline baseline_;
};

} // namespace parvac::model
