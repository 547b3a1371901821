#include <algorithm>

#include "parvac/model/urgency.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;

constexpr Seconds time_per_page = 20us;
constexpr double usual_rows_per_page = 60;
constexpr double analyzed_pages = 30'000; // at the default statistics target

// Below this, differences in expected time are noise.
constexpr Seconds shortest_work = 1s;

PerCounter<double> slack_of(Ages ages, Ages failsafe_ages)
{
    return {static_cast<double>(failsafe_ages.xid) - ages.xid,
            static_cast<double>(failsafe_ages.mxid) - ages.mxid};
}

} // namespace

Seconds Effort::time_at(Rate rate) const
{
    return std::max(unthrottled, rate.time_for(cost));
}

Effort effort_from_sizes(Reason reason, const TableFacts &table, double index_pages,
                         const RowCounts &counts, PageCosts costs)
{
    // pg_class knows nothing of the pages that were added since the last vacuum or analyze.
    const double known_pages = std::max(table.pages, 0);
    const double rows_per_page =
        table.rows > 0 && known_pages > 0 ? table.rows / known_pages : usual_rows_per_page;
    const double new_pages = static_cast<double>(counts.inserted) / rows_per_page;
    const double pages = std::max({known_pages, new_pages, 1.0});

    double read = std::min(pages, analyzed_pages);
    double dirtied = 0;
    if (reason != Reason::analyze) {
        const auto dead = static_cast<double>(counts.dead);
        const double skipped = is_for_age(reason) ? table.frozen_pages : table.visible_pages;
        const double heap = std::clamp(known_pages - skipped + new_pages + dead, 1.0, pages);
        const double indexes = dead > 0 ? index_pages : 0;
        read = heap + indexes;
        dirtied = heap + std::min(indexes, dead);
    }
    return {read * costs.read + dirtied * costs.dirtied, read * time_per_page};
}

Effort effort_from_history(const Effort &guess, const PastEffort &last, const RowCounts &counts)
{
    const double growth =
        std::max(static_cast<double>(counts.dead) / std::max<double>(last.dead_rows, 1), 1.0);
    return {std::min(guess.cost, last.effort.cost * growth), last.effort.unthrottled * growth};
}

std::optional<Seconds> time_until(Ages ages, Ages limits, IdRates rates)
{
    const auto time_for = [](double slack, double rate) {
        if (slack <= 0)
            return 0.0;
        return rate > 0 ? slack / rate : infinity;
    };
    const PerCounter<double> slack = slack_of(ages, limits);
    const double time = std::min(time_for(slack.xid, rates.xid), time_for(slack.mxid, rates.mxid));
    return time < infinity ? std::optional(Seconds(time)) : std::nullopt;
}

Urgency Urgency::of(const Assessment &table, Ages failsafe_ages, Seconds waited, Seconds expected)
{
    if (is_past_freeze_age(table.reason)) {
        const PerCounter<double> slack = slack_of(table.ages, failsafe_ages);
        return {true, -std::min(slack.xid, slack.mxid)};
    }
    return {false,
            table.score * (1 + std::max(waited, Seconds()) / std::max(expected, shortest_work))};
}

} // namespace parvac::model
