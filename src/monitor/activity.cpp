#include <algorithm>
#include <array>

#include "parvac/monitor/activity.hpp"
#include "parvac/pg/autovacuum.hpp"
#include "parvac/pg/clock.hpp"

extern "C" {
#include "commands/progress.h"
#include "utils/backend_status.h"
#include "utils/timestamp.h"
}

namespace parvac::monitor
{
namespace
{

// All vacuums take their rows from one array. One that finds no room shows no indexes.
constexpr std::size_t index_capacity = 8192;

struct IndexSlot {
    bool in_use = false;
    IndexView view;
    model::Time started_at;

    [[nodiscard]] bool is_running() const
    {
        return view.state == IndexState::vacuuming || view.state == IndexState::cleaning_up;
    }
};

struct RunSlot {
    int pid = 0; // 0 while free
    int workers = 0;
    RunIdentity identity;
    std::span<IndexSlot> indexes;
    model::FreezeTask freeze;
    const volatile PgBackendStatus *status = nullptr; // the leader's
    std::optional<model::Forecast> forecast;
};

LWLock *activity_lock;
std::span<RunSlot> run_slots;
std::span<IndexSlot> index_slots;

template <typename Change> void change_run(int leader, const Change &change)
{
    pg::locked(activity_lock, LW_EXCLUSIVE, [&] { change(run_slots[leader]); });
}

// Read live: the server's own view keeps its first answer for the rest of a transaction.
const char *phase_of(const volatile PgBackendStatus &leader)
{
    constexpr std::array names = {
        "initializing",        "scanning heap",   "vacuuming indexes",       "vacuuming heap",
        "cleaning up indexes", "truncating heap", "performing final cleanup"};
    static_assert(names.size() == PROGRESS_VACUUM_PHASE_FINAL_CLEANUP + 1);

    if (leader.st_state == STATE_DISABLED)
        return nullptr;
    // A run begins a little before the server's command, and ends a little after.
    const std::uint64_t phase = leader.st_progress_param[PROGRESS_VACUUM_PHASE];
    if (leader.st_progress_command != PROGRESS_COMMAND_VACUUM)
        return phase == PROGRESS_VACUUM_PHASE_FINAL_CLEANUP ? names.back() : names.front();
    return phase < names.size() ? names[phase] : nullptr;
}

} // namespace

const pg::SharedRegion activity_region = {
    "parvac activity",
    [](pg::Carver &carver) {
        run_slots = carver.take<RunSlot>(MaxBackends);
        index_slots = carver.take<IndexSlot>(index_capacity);
    },
    [](LWLock *region_lock) { activity_lock = region_lock; },
};

void show_run(const RunIdentity &identity, std::span<const IndexRecord> indexes,
              const model::FreezeTask &freeze)
{
    change_run(pg::backend_number(), [&](RunSlot &run) {
        const auto room =
            std::search_n(index_slots.begin(), index_slots.end(), indexes.size(), false,
                          [](const IndexSlot &slot, bool in_use) { return slot.in_use == in_use; });
        run = {MyProcPid,   0,
               identity,    {room, room != index_slots.end() ? indexes.size() : 0},
               freeze,      MyBEEntry,
               std::nullopt};
        for (std::size_t i = 0; i < run.indexes.size(); i++)
            run.indexes[i] = {true, {indexes[i].name, indexes[i].indexrelid}, {}};
    });
}

void hide_run()
{
    change_run(pg::backend_number(), [](RunSlot &run) {
        for (IndexSlot &index : run.indexes)
            index.in_use = false;
        run = {};
    });
}

void show_workers(int count)
{
    change_run(pg::backend_number(), [&](RunSlot &run) { run.workers = count; });
}

void show_forecast(const model::Forecast &forecast)
{
    change_run(pg::backend_number(), [&](RunSlot &run) { run.forecast = forecast; });
}

void show_unyielding()
{
    change_run(pg::backend_number(), [](RunSlot &run) { run.freeze.prevents_wraparound = true; });
}

void show_new_pass()
{
    change_run(pg::backend_number(), [](RunSlot &run) {
        for (IndexSlot &index : run.indexes)
            index.view = {index.view.name, index.view.indexrelid};
    });
}

void show_index_state(int leader, int index, IndexState state)
{
    const model::Time now = pg::now();
    change_run(leader, [&](RunSlot &run) {
        if (run.indexes.empty())
            return;
        IndexSlot &slot = run.indexes[index];
        slot.view.elapsed = state == IndexState::done ? now - slot.started_at : model::Duration{};
        slot.view.state = state;
        slot.view.pid = state == IndexState::waiting ? 0 : MyProcPid;
        slot.started_at = now;
    });
}

model::Seconds RunView::elapsed() const
{
    return std::chrono::microseconds(GetCurrentTimestamp() - identity.started_at);
}

model::RiskReadings RunView::risk_readings(bool blocks_a_session) const
{
    return {pg::next_ids(), pg::failsafe_ages(), elapsed(), time_left, blocks_a_session};
}

bool RunView::is_at_risk(bool blocks_a_session) const
{
    return model::is_at_risk(freeze, risk_readings(blocks_a_session));
}

std::span<RunView> running_vacuums(WithIndexes with_indexes)
{
    const bool copies_indexes = with_indexes == WithIndexes::yes;
    std::span<RunView> runs;
    std::span<IndexView> unused = pg::palloc_span<IndexView>(copies_indexes ? index_capacity : 0);
    std::size_t count = 0;

    pg::locked(activity_lock, LW_SHARED, [&] {
        runs = pg::palloc_span<RunView>(run_slots.size() -
                                        std::ranges::count(run_slots, 0, &RunSlot::pid));
        const model::Time now = pg::now();
        for (std::size_t leader = 0; leader < run_slots.size(); leader++) {
            const RunSlot &run = run_slots[leader];
            if (run.pid == 0)
                continue;
            const std::span<IndexView> indexes =
                unused.first(copies_indexes ? run.indexes.size() : 0);
            unused = unused.subspan(indexes.size());
            std::ranges::transform(run.indexes.first(indexes.size()), indexes.begin(),
                                   [&](const IndexSlot &slot) {
                                       IndexView view = slot.view;
                                       if (slot.is_running())
                                           view.elapsed = now - slot.started_at;
                                       return view;
                                   });

            // A run is shown only while its claim is open.
            budget::Tab &tab = budget::Tab::of(static_cast<int>(leader));
            RunView &view = runs[count++];
            view.identity = run.identity;
            view.pid = run.pid;
            view.workers = run.workers;
            view.rate = tab.fair_rate();
            view.spend = tab.spend();
            view.indexes = indexes;
            view.leader = static_cast<int>(leader);
            view.freeze = run.freeze;
            view.risk = tab.standing().risk;
            view.phase = phase_of(*run.status);
            if (run.forecast) {
                view.fraction_done = run.forecast->fraction_done;
                view.time_left = run.forecast->time_left(static_cast<model::Cost>(view.spend.cost),
                                                         view.rate, tab.top_rate());
            }
        }
    });
    return runs;
}

} // namespace parvac::monitor
