#include <algorithm>
#include <array>

#include "parvac/model/due.hpp"

namespace parvac::model
{
namespace
{

// The IDs below these are special, and never age.
constexpr Ids first_normal = {3, 1};

Limits overridden(Limits limits, const Limits &options)
{
    const auto take = [](auto &value, auto option, int least) {
        if (option >= least)
            value = option;
    };
    take(limits.dead_rows.base, options.dead_rows.base, 0);
    take(limits.dead_rows.scale, options.dead_rows.scale, 0);
    take(limits.inserts.base, options.inserts.base, -1);
    take(limits.inserts.scale, options.inserts.scale, 0);
    take(limits.changes.base, options.changes.base, 0);
    take(limits.changes.scale, options.changes.scale, 0);
    take(limits.max_dead_rows, options.max_dead_rows, -1);

    // A table can only lower these.
    Ages &ages = limits.freeze_ages;
    take(ages.xid, std::min(ages.xid, options.freeze_ages.xid), 0);
    take(ages.mxid, std::min(ages.mxid, options.freeze_ages.mxid), 0);
    return limits;
}

float unfrozen_part(const TableFacts &table)
{
    if (table.pages <= 0 || table.frozen_pages <= 0)
        return 1;
    return 1 - static_cast<float>(std::min(table.frozen_pages, table.pages)) / table.pages;
}

} // namespace

const char *name_of(Reason reason)
{
    constexpr auto names = std::to_array<const char *>(
        {nullptr, "wraparound", "multixact", "dead rows", "inserts", "analyze", "freeze ahead"});
    const auto index = static_cast<std::size_t>(reason);
    return index < names.size() ? names[index] : nullptr;
}

Ages ages_of(Ids old, Ids next)
{
    return {old.xid >= first_normal.xid ? static_cast<std::int32_t>(next.xid - old.xid) : 0,
            old.mxid >= first_normal.mxid ? static_cast<std::int32_t>(next.mxid - old.mxid) : 0};
}

Ages early_ages(Ages freeze_ages)
{
    return {freeze_ages.xid - freeze_ages.xid / 10, freeze_ages.mxid - freeze_ages.mxid / 10};
}

Assessment assess(const TableFacts &table, const RowCounts &counts, const Limits &settings,
                  Ids next)
{
    const Limits limits = overridden(settings, table.options);
    Assessment result;
    result.ages = ages_of(table.frozen, next);
    result.freeze_ages = limits.freeze_ages;

    const auto weigh = [&](Reason reason, double amount, double threshold) {
        if (result.reason == Reason::none && amount > threshold)
            result.reason = reason;
        result.score = std::max(result.score, amount / std::max(threshold, 1.0));
    };
    const auto threshold_of = [&](Threshold threshold, float part = 1) {
        return static_cast<float>(threshold.base) +
               threshold.scale * std::max(table.rows, 0.0F) * part;
    };

    weigh(Reason::wraparound, result.ages.xid, limits.freeze_ages.xid);
    weigh(Reason::multixact, result.ages.mxid, limits.freeze_ages.mxid);

    float dead_rows = threshold_of(limits.dead_rows);
    if (limits.max_dead_rows >= 0)
        dead_rows = std::min(dead_rows, static_cast<float>(limits.max_dead_rows));
    weigh(Reason::dead_rows, static_cast<float>(counts.dead), dead_rows);

    if (limits.inserts.base >= 0)
        weigh(Reason::inserts, static_cast<float>(counts.inserted),
              threshold_of(limits.inserts, unfrozen_part(table)));
    if (table.can_be_analyzed) {
        const auto changed = static_cast<float>(counts.changed);
        weigh(Reason::analyze, changed, threshold_of(limits.changes));
        result.needs_analyze = changed > threshold_of(limits.changes);
    }
    return result;
}

Assessment looking_ahead(Assessment table, bool is_scheduled)
{
    const Ages early = early_ages(table.freeze_ages);
    if ((table.ages.xid > early.xid || table.ages.mxid > early.mxid) &&
        (is_scheduled ? !is_past_freeze_age(table.reason) : table.reason == Reason::none))
        table.reason = Reason::freeze_ahead;
    return table;
}

Assessment without_vacuum(Assessment table)
{
    table.reason = table.needs_analyze ? Reason::analyze : Reason::none;
    return table;
}

} // namespace parvac::model
