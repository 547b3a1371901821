#include <algorithm>
#include <cmath>

#include "parvac/model/boost.hpp"

namespace parvac::model
{
namespace
{

// A session that waits for a twentieth of the time, or fifty for a thousandth, notice nothing.
constexpr double unnoticeable = 0.05;
// Of the clients' whole time.
constexpr double tolerated_share = 0.02;
// For clients with time to spare. The slowest request in a hundred gets some thirty times the mean.
constexpr Seconds unnoticeable_per_request = std::chrono::microseconds(30);
constexpr double tolerated_share_at_leisure = 0.3;

constexpr int baseline_steps = 4;
constexpr std::chrono::seconds baseline_life{20};

constexpr int steps_to_most = 6; // with nobody to harm
constexpr double quick_rise = 1.4;
constexpr double rise = 1.2;
constexpr double careful_rise = 1.03;
constexpr double fall = 0.8;

bool is_sane(const ClientLoad &load)
{
    const auto in_range = [](double sessions) { return sessions >= 0 && sessions < 1e6; };
    return in_range(load.running) && in_range(load.waiting) && in_range(load.noise) &&
           in_range(load.for_core) && in_range(load.sessions) && in_range(load.wakeups / 1000);
}

} // namespace

bool BoostController::Baseline::resembles(const ClientLoad &other) const
{
    return std::max(load.running, other.running) < 2 * std::min(load.running, other.running) + 0.02;
}

void BoostController::Baseline::add(const ClientLoad &more, Time now)
{
    steps = steps > 0 && resembles(more) ? steps + 1 : 1;
    const double weight = 1.0 / std::min(steps, 2 * baseline_steps);
    for (const auto field : {&ClientLoad::running, &ClientLoad::waiting, &ClientLoad::noise,
                             &ClientLoad::for_core, &ClientLoad::sessions, &ClientLoad::wakeups})
        load.*field = std::lerp(load.*field, more.*field, weight);
    at = now;
}

void BoostController::measure_again(double then_resume)
{
    boost_ = 1;
    resume_at_ = then_resume;
    baseline_.steps = 0;
    excess_ = 0;
}

// Else the time that a request takes is what limits the clients' throughput.
bool BoostController::are_at_leisure() const
{
    const double busy = baseline_.load.running + baseline_.load.waiting;
    return busy < cores_ && 3 * busy < baseline_.load.sessions;
}

double BoostController::tolerance() const
{
    const ClientLoad &base = baseline_.load;
    const double busy = base.running + base.waiting;
    const double at_leisure = std::min(base.wakeups * unnoticeable_per_request.count(),
                                       tolerated_share_at_leisure * busy);
    return std::max({unnoticeable, tolerated_share * busy, are_at_leisure() ? at_leisure : 0}) +
           1.5 * base.noise;
}

void BoostController::follow_harm(const ClientLoad &load)
{
    // More work brings more waiting. Less work is harm too, for clients who would do more.
    const double work = (load.running + 0.01) / (baseline_.load.running + 0.01);
    const double expected =
        baseline_.load.waiting * (are_at_leisure() ? std::max(work, 1.0) : work);
    const double tolerance = this->tolerance();
    excess_ = std::lerp(excess_, std::max(load.waiting - expected, -2 * tolerance), 0.4);

    if (excess_ <= tolerance) {
        const double of_harmful = boost_ / harmful_;
        if (of_harmful > 0.4 && of_harmful < 1.1)
            boost_ *= of_harmful > 0.7 ? careful_rise : rise;
        else
            boost_ *= excess_ < tolerance / 4 ? quick_rise : rise;
        return;
    }
    harmful_ = boost_;
    boost_ *= excess_ > 3 * tolerance ? 0.5 : fall;
    excess_ = tolerance / 2;
    if (boost_ < rise) {
        // So little can hardly be the cause.
        harmful_ = infinity;
        measure_again(1);
    }
}

bool BoostController::is_crowded(int vacuums) const
{
    return recent_waiting_ > unnoticeable && cores_ - baseline_.load.running < 2 * vacuums;
}

double BoostController::step(std::optional<ClientLoad> load, Time now, double most)
{
    is_held_ = true;
    if (!load || !is_sane(*load)) {
        measure_again(1);
        return boost_;
    }
    if (boost_ <= 1) {
        if (!baseline_.resembles(*load)) {
            resume_at_ = 1;
            harmful_ = infinity;
        }
        baseline_.add(*load, now);
    }
    recent_waiting_ = std::max(load->waiting, 0.6 * recent_waiting_);

    if (recent_waiting_ <= unnoticeable) {
        is_held_ = false;
        harmful_ = infinity;
        boost_ *= std::pow(most, 1.0 / steps_to_most);
    } else if (boost_ <= 1) {
        // While they queue for the cores, whatever a vacuum takes is taken from them.
        const ClientLoad &base = baseline_.load;
        const bool cores_are_full = base.running + base.for_core > cores_;
        if (baseline_.steps >= baseline_steps && !cores_are_full)
            boost_ = std::max(resume_at_, rise);
    } else if (!baseline_.resembles(*load) || now - baseline_.at > baseline_life) {
        // Clients who do so much less may have been stalled by the boost.
        const bool has_slumped = 2 * load->running < baseline_.load.running;
        if (has_slumped)
            harmful_ = boost_;
        measure_again(has_slumped ? boost_ / 2 : boost_);
    } else {
        follow_harm(*load);
    }
    boost_ = std::clamp(boost_, 1.0, most);
    is_held_ = is_held_ && boost_ < most;
    return boost_;
}

} // namespace parvac::model
