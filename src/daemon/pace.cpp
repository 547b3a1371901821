#include <algorithm>
#include <optional>
#include <utility>

#include "parvac/budget/accounts.hpp"
#include "parvac/budget/latest_settings.hpp"
#include "parvac/budget/wal_ledger.hpp"
#include "parvac/daemon/client_sensor.hpp"
#include "parvac/daemon/pace.hpp"
#include "parvac/model/replica_lag.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/result_set.hpp"
#include "parvac/pg/standbys.hpp"

extern "C" {
#include "access/xlog.h"
}

namespace parvac::daemon
{
namespace
{

using namespace std::chrono_literals;

// An unthrottled vacuum can write in a second what a standby replays in a minute.
constexpr model::Duration lag_interval = 10ms;
constexpr model::Duration idle_interval = 1s;
// The boost outlasts the gap between two tables.
constexpr model::Duration longest_gap = 2s;

struct Shown {
    model::Time at{};
    budget::CostSettings settings;
    double wal_rate = 0;
    std::optional<model::Seconds> lag; // none without a standby that counts
    bool is_boosting = false;
    bool is_held_by_clients = false;
};

LWLock *pace_lock;
Shown *shown;

class PaceKeeper
{
public:
    model::Time keep(bool was_woken)
    {
        const model::Time now = pg::now();
        if (is_boosting(now) && now >= next_sample_)
            next_sample_ = now + sensor_.sample();
        if (now >= next_update_ || (was_woken && !is_boosting(now) && !demand_.lag))
            update(now);
        return is_boosting(now) ? std::min(next_sample_, next_update_) : next_update_;
    }

private:
    [[nodiscard]] bool is_boosting(model::Time now) const
    {
        return options::autovacuum_max_boost > 1 && now - boost_wanted_at_ < longest_gap;
    }

    void update(model::Time now)
    {
        const double most = options::autovacuum_max_boost;
        if (!is_boosting(now) || demand_.full_boost) {
            sensor_.restart();
            controller_ = model::BoostController(ClientSensor::cores());
            boost_ = 1;
        } else if (now - stepped_at_ >= model::boost_step) {
            const std::optional<model::ClientLoad> load = sensor_.read(now);
            boost_ = controller_.step(load, now, most);
            if (load)
                elog(DEBUG2,
                     "parvac's clients: %.3f running, %.3f waiting (error %.3f); boost %.2f",
                     load->running, load->waiting, load->noise, boost_);
            stepped_at_ = now;
        }

        const std::optional<model::ReplicaLag> lag = measure_lag(now);
        // Without the queue, nobody would tell a vacuum at risk from the others.
        const bool lag_counts = options::enabled && (demand_.lag || options::max_replica_lag > 0);
        demand_ = budget::publish_pace({demand_.full_boost ? most : std::min(boost_, most),
                                        lag_counts && lag ? lag->ahead : model::Seconds(),
                                        controller_.is_crowded(std::max(demand_.boosts, 1))});
        if (demand_.boosts > 0)
            boost_wanted_at_ = now;
        next_update_ = now + (is_boosting(now) ? model::boost_step : idle_interval);
        if (demand_.lag && lag)
            next_update_ = now + lag_interval;

        const std::uint64_t written = budget::wal_written();
        if (const model::Seconds time = now - wal_counted_at_; time >= idle_interval) {
            wal_rate_ =
                static_cast<double>(written - std::exchange(wal_counted_, written)) / time.count();
            wal_counted_at_ = now;
        }
        pg::locked(pace_lock, LW_EXCLUSIVE, [&] {
            *shown = {now,
                      budget::CostSettings::current(),
                      wal_rate_,
                      lag ? std::optional(lag->now) : std::nullopt,
                      is_boosting(now),
                      controller_.is_held_by_clients()};
        });
    }

    std::optional<model::ReplicaLag> measure_lag(model::Time now)
    {
        // Only that can be sent. If it ends with a page, the last record may not be whole.
        const XLogRecPtr flushed = GetFlushRecPtr(nullptr);
        const XLogRecPtr complete = flushed - (flushed % XLOG_BLCKSZ == 0 ? 4 * XLOG_BLCKSZ : 0);

        std::optional<model::WalPosition> least;
        for (const pg::Standby &standby : pg::standbys()) {
            if (options::counts_for_lag(NameStr(standby.application), standby.is_physical))
                least = std::min(least.value_or(standby.replayed), standby.replayed);
        }
        const model::ReplicaLag lag =
            lag_meter_.measure(now, flushed, least && *least < complete ? least : std::nullopt);
        return least ? std::optional(lag) : std::nullopt;
    }

    budget::Demand demand_;
    model::Time next_update_{};

    ClientSensor sensor_;
    model::BoostController controller_{1};
    double boost_ = 1;
    model::Time boost_wanted_at_{};
    model::Time next_sample_{};
    model::Time stepped_at_{};

    model::LagMeter lag_meter_;

    std::uint64_t wal_counted_ = budget::wal_written();
    model::Time wal_counted_at_{};
    double wal_rate_ = 0;
};

} // namespace

const pg::SharedRegion pace_region = {
    "parvac pace",
    [](pg::Carver &carver) { shown = carver.take_one<Shown>(); },
    [](LWLock *region_lock) { pace_lock = region_lock; },
};

model::Time keep_pace(bool was_woken)
{
    static std::optional<PaceKeeper> keeper;
    if (!keeper)
        keeper.emplace();
    return keeper->keep(was_woken);
}

PARVAC_SQL_FUNCTION(parvac_pace)
{
    pg::require_preloaded();
    const model::Time now = pg::now();
    Shown seen;
    pg::locked(pace_lock, LW_SHARED, [&] { seen = *shown; });
    if (now - seen.at > 3 * idle_interval)
        seen = {.settings = budget::CostSettings::current(), .lag = std::nullopt};

    const budget::Pace pace = budget::current_pace();
    const model::Rate configured = seen.settings.autovacuum_rate();
    model::Rate rate{configured.per_second * pace.boost};
    const char *limit = "budget";
    if (seen.is_boosting)
        limit = seen.is_held_by_clients ? "clients" : "max boost";

    const auto cap = [&](model::Rate lower, const char *name) {
        if (lower < rate) {
            rate = lower;
            limit = name;
        }
    };
    cap(rate_under_lag(pace.lag, seen.settings.max_lag, configured), "replica lag");
    cap(budget::latest_settings().ceiling, "ceiling");
    if (now - budget::last_wal_wait() < idle_interval)
        limit = "wal rate";

    pg::ResultSet(fcinfo).add(configured.per_second, pace.boost, rate.per_second, limit,
                              seen.wal_rate, seen.lag);
    return 0;
}

} // namespace parvac::daemon
