#include <algorithm>

#include "parvac/model/dead_rows.hpp"

namespace parvac::model
{

DeadRows dead_rows_of(const TableCounts &before, const TableCounts &after, const DeadItems &items,
                      bool due_for_dead_rows)
{
    DeadRows rows;
    rows.left = after.dead;
    rows.removed = std::max(before.dead - after.dead, items.in_passes);
    if (items.elsewhere)
        rows.removed =
            std::min(rows.removed, items.in_passes + *items.elsewhere + after.ever_hot_updated);

    // No vacuum can remove the rows that die while it runs, and a busy table always has a few that
    // died just before.
    const std::int64_t stayed =
        rows.left - std::max<std::int64_t>(after.ever_died - before.ever_died, 0);
    rows.held_back = stayed > rows.removed && (due_for_dead_rows || 100 * stayed >= after.live);
    return rows;
}

} // namespace parvac::model
