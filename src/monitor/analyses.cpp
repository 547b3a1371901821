#include "parvac/monitor/analyses.hpp"

namespace parvac::monitor
{
namespace
{

struct Slot {
    TableIdentity table;
    model::RunKind kind = model::RunKind::manual;
    int pid = 0; // 0 while free
};

LWLock *analyses_lock;
std::span<Slot> slots;

void set_own_slot(const Slot &slot)
{
    pg::locked(analyses_lock, LW_EXCLUSIVE, [&] { slots[pg::backend_number()] = slot; });
}

} // namespace

const pg::SharedRegion analyses_region = {
    "parvac analyses",
    [](pg::Carver &carver) { slots = carver.take<Slot>(MaxBackends); },
    [](LWLock *region_lock) { analyses_lock = region_lock; },
};

void show_analysis(const TableIdentity &table, model::RunKind kind)
{
    set_own_slot({table, kind, MyProcPid});
}

void hide_analysis()
{
    set_own_slot({});
}

std::span<AnalysisView> running_analyses()
{
    const auto views = pg::palloc_span<AnalysisView>(slots.size());
    std::size_t count = 0;
    pg::locked(analyses_lock, LW_SHARED, [&] {
        for (std::size_t backend = 0; backend < slots.size(); backend++) {
            const Slot &slot = slots[backend];
            if (slot.pid == 0)
                continue;
            budget::Tab &tab = budget::Tab::of(static_cast<int>(backend));
            views[count++] = {slot.table, slot.kind, slot.pid, tab.fair_rate(), tab.spend().cost};
        }
    });
    return views.first(count);
}

} // namespace parvac::monitor
