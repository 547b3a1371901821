#include <algorithm>
#include <cstring>
#include <utility>

#include "parvac/daemon/lanes.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/background_worker.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/plan/pool.hpp"

extern "C" {
#include "storage/ipc.h"
#include "storage/latch.h"
}

namespace parvac::daemon
{
namespace
{

using State = LaneView::State;

// The postmaster tells nobody but the launching supervisor if it cannot fork.
constexpr std::chrono::seconds longest_start(10);

struct SharedLane : LaneView {
    std::uint64_t ticket = 0;
    Latch *worker = nullptr;
    NameData table_name{};

    void dismiss_worker()
    {
        if (worker != nullptr)
            SetLatch(worker);
        ticket++;
        state = State::empty;
        pid = 0;
        worker = nullptr;
    }
};

struct Admission {
    std::size_t lane = 0;
    std::uint64_t ticket = 0;
};

LWLock *lanes_lock;
Latch **supervisor;
std::span<SharedLane> lanes;

// In a worker.
Admission admission;
Report (*last_words)(const Order &order);

// Says whether the lane is still this worker's.
template <typename Change> bool in_own_lane(const Change &change)
{
    bool is_own = false;
    pg::locked(lanes_lock, LW_EXCLUSIVE, [&] {
        is_own = lanes[admission.lane].ticket == admission.ticket;
        if (is_own)
            change(lanes[admission.lane]);
    });
    return is_own;
}

void leave_lane(int /*code*/, Datum /*argument*/)
{
    in_own_lane([](SharedLane &lane) {
        if (lane.state == State::busy)
            lane.report = last_words(lane.order);
        lane.dismiss_worker();
        SetLatch(*supervisor);
    });
}

bool launch(const Admission &given, int kept_slots)
{
    BackgroundWorker worker = pg::describe_worker("parvac scheduler", "parvac_scheduler_main");
    worker.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
    worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
    worker.bgw_notify_pid = MyProcPid;
    std::memcpy(worker.bgw_extra, &given, sizeof given);
    return plan::launch_leaving(kept_slots, worker, nullptr);
}

} // namespace

const pg::SharedRegion lanes_region = {
    "parvac scheduler",
    [](pg::Carver &carver) {
        supervisor = carver.take_one<Latch *>();
        lanes = carver.take<SharedLane>(options::most_scheduler_workers);
    },
    [](LWLock *region_lock) { lanes_lock = region_lock; },
};

std::span<LaneView> collect_lanes()
{
    const auto views = pg::palloc_span<LaneView>(lanes.size());
    const model::Time now = pg::now();
    pg::locked(lanes_lock, LW_EXCLUSIVE, [&] {
        *supervisor = MyLatch;
        std::ranges::transform(lanes, views.begin(), [&](SharedLane &lane) {
            if (lane.state == State::busy && lane.pid == 0 &&
                now - lane.launched_at > longest_start) {
                lane.report = {lane.order.database, lane.order.table, model::TryResult::yielded,
                               false, std::nullopt};
                lane.dismiss_worker();
            }
            const LaneView view = static_cast<const LaneView &>(lane);
            lane.report.reset();
            return view;
        });
    });
    return views;
}

bool assign(std::size_t lane, const Order &order, int kept_slots)
{
    SharedLane &shared = lanes[lane];
    bool is_assigned = false;
    // A new worker finds its order, since it cannot enter before the lock is free.
    pg::locked(lanes_lock, LW_EXCLUSIVE, [&] {
        is_assigned = shared.state == State::lingering && shared.order.database == order.database;
        if (is_assigned) {
            SetLatch(shared.worker);
        } else {
            shared.dismiss_worker();
            shared.launched_at = pg::now();
            is_assigned = launch({lane, shared.ticket}, kept_slots);
        }
        if (is_assigned) {
            shared.state = State::busy;
            shared.order = order;
            shared.assigned_at = pg::now();
            shared.table_name = {};
        }
    });
    return is_assigned;
}

bool enter_lane(Report (*report_at_exit)(const Order &order))
{
    std::memcpy(&admission, MyBgworkerEntry->bgw_extra, sizeof admission);
    last_words = report_at_exit;
    // After the last transaction's end, so that the table's lock is free.
    on_shmem_exit(leave_lane, 0);
    return in_own_lane([](SharedLane &lane) {
        lane.pid = MyProcPid;
        lane.worker = MyLatch;
    });
}

std::optional<Order> take_order(bool or_leave)
{
    std::optional<Order> order;
    in_own_lane([&](SharedLane &lane) {
        if (lane.state == State::busy)
            order = lane.order;
        else if (or_leave)
            lane.dismiss_worker();
    });
    return order;
}

bool is_in_lane()
{
    return in_own_lane([](SharedLane &) {});
}

void show_table_name(const NameData &name)
{
    in_own_lane([&](SharedLane &lane) { lane.table_name = name; });
}

void report(const Report &report)
{
    in_own_lane([&](SharedLane &lane) {
        lane.state = State::lingering;
        lane.report = report;
        SetLatch(*supervisor);
    });
}

std::span<const NameData> tables_in_lanes()
{
    const auto names = pg::palloc_span<NameData>(lanes.size());
    std::size_t count = 0;
    pg::locked(lanes_lock, LW_SHARED, [&] {
        for (const SharedLane &lane : lanes) {
            if (lane.state == State::busy && lane.order.database == MyDatabaseId)
                names[count++] = lane.table_name;
        }
    });
    return names.first(count);
}

} // namespace parvac::daemon
