#include "parvac/index/index_call.hpp"
#include "parvac/index/am/access_method.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/pg/clock.hpp"

namespace parvac::index
{

IndexBulkDeleteResult *IndexCall::run(Participant &self, IndexVacuumInfo &info,
                                      IndexBulkDeleteResult *stats, Effort &effort) const
{
    using monitor::IndexState;

    const bool deleting = phase == plan::Phase::bulk_delete;
    monitor::show_index_state(self.leader, index,
                              deleting ? IndexState::vacuuming : IndexState::cleaning_up);
    const budget::Spend before = self.payer.own_spend();
    const model::Time start = pg::now();

    self.begin_index(info.index, read_order);
    const auto delete_again = am::AccessMethod::of(info.index).delete_again;
    if (!deleting)
        stats = methods.cleanup(&info, stats);
    else if (stats != nullptr && delete_again != nullptr)
        stats = delete_again(methods, info, stats, dead, self.kind);
    else
        stats = methods.bulk_delete(&info, stats, dead.callback, dead.state);
    self.end_index();

    // An access method need not have a delay point without a lock, or any at all.
    self.settle();

    const budget::Spend after = self.payer.own_spend();
    effort = {pg::now() - start, after.asleep - before.asleep, after.cost - before.cost};
    monitor::show_index_state(self.leader, index, IndexState::done);
    return stats;
}

} // namespace parvac::index
