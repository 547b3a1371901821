#include <algorithm>
#include <new>
#include <utility>

#include "parvac/daemon/cluster_watch.hpp"
#include "parvac/daemon/database_watch.hpp"
#include "parvac/daemon/health.hpp"
#include "parvac/daemon/risk_watch.hpp"
#include "parvac/daemon/scheduler.hpp"
#include "parvac/daemon/shared_queue.hpp"
#include "parvac/daemon/warnings.hpp"
#include "parvac/intercept/autovacuum_role.hpp"
#include "parvac/model/id_rates.hpp"
#include "parvac/pg/autovacuum.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/plan/pool.hpp"

extern "C" {
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "utils/memutils.h"
}

namespace parvac::daemon
{
namespace
{

using namespace std::chrono_literals;
using Trouble = QueueHealth::Trouble;

Trouble trouble_of(WorkerFailure failure)
{
    if (failure == WorkerFailure::locked)
        return Trouble::catalog_locked;
    return failure == WorkerFailure::fault ? Trouble::census_fault : Trouble::census_interrupted;
}

class ClusterWatch
{
public:
    explicit ClusterWatch(MemoryContext context)
        : context_(context), scheduler_(context, databases_)
    {
    }

    void tick()
    {
        read_conditions();
        Readings readings(conditions_, databases_);
        const model::Seconds elapsed = readings.now - std::exchange(ticked_at_, readings.now);
        census_allowance_.earn(elapsed);
        count_allowance_.earn(elapsed);
        publish_allowance_.earn(elapsed);

        glance(readings);
        recount(readings);
        scheduler_.plan(readings);
        favor_vacuums_at_risk(readings);
        publish(readings);
        warn(readings);
        publish_health(health(readings));
    }

    void tend_workers()
    {
        Readings readings(conditions_, databases_);
        if (const auto result = running_ ? poll_census(context_) : std::nullopt) {
            take_in(*std::exchange(running_, std::nullopt), *result, readings);
            scheduler_.plan(readings);
            publish(readings);
            publish_health(health(readings));
        }

        // Short vacuums and the census borrow the same slot, and the census must get its turn.
        scheduler_.dispatch(readings,
                            without_slot_since_ && readings.now - *without_slot_since_ > 3s);
        if (scheduler_.lack() == model::Move::Lack::nothing)
            well_off_at_ = readings.now;
        if (!running_)
            start_next_census(readings);
    }

    void note_change()
    {
        for (DatabaseWatch &database : databases_)
            database.note_change();
    }

private:
    struct RunningCensus {
        Oid database;
        model::Time started_at;
        CensusHistory::Baseline baseline;
    };

    void read_conditions()
    {
        id_meter_.add(pg::now(), pg::next_ids());
        const model::Ages old_freeze_ages = conditions_.limits.freeze_ages;
        conditions_ = {
            .limits = pg::autovacuum_limits(),
            .failsafe_ages = pg::failsafe_ages(),
            .id_rates = id_meter_.rates(std::chrono::seconds(autovacuum_naptime)),
            .switches = {autovacuum_start_daemon, pgstat_track_counts,
                         options::scheduler_workers > 0 && intercept::can_take_autovacuum_role()},
            .page_costs = {static_cast<model::Cost>(VacuumCostPageMiss),
                           static_cast<model::Cost>(VacuumCostPageDirty)},
            .cost_settings = budget::CostSettings::current(),
            .ceiling = budget::configured_ceiling(),
        };
        if (conditions_.limits.freeze_ages != old_freeze_ages)
            note_change();
        publish_conditions(conditions_);
    }

    void glance(const Readings &readings)
    {
        if (catalog_writes(InvalidOid) != list_.baseline.catalog_writes)
            list_.record.outdated = true;
        list_.record.in_doubt = readings.next.xid != list_.baseline.next_xid;

        const std::int64_t shared_writes =
            pg::database_statistics(InvalidOid).value_or(pg::DatabaseStatistics{}).writes;
        if (shared_writes != std::exchange(shared_catalog_writes_, shared_writes))
            note_change();
        for (DatabaseWatch &database : databases_)
            database.glance(readings);
    }

    template <typename Work> void charged(const Work &work)
    {
        const model::Time start = pg::now();
        work();
        count_allowance_.spend(pg::now() - start);
    }

    // In turn, from where the allowance last ran out.
    void recount(Readings &readings)
    {
        const std::size_t first = next_to_count_;
        for (std::size_t i = 0; i < databases_.size(); i++) {
            const std::size_t index = (first + i) % databases_.size();
            DatabaseWatch &database = databases_[index];
            if (!model::should_refresh(database.may_have_changed(),
                                       readings.now - database.counted_at(), readings.naptime,
                                       count_allowance_)) {
                if (database.may_have_changed())
                    unpublished_ = database.recount_impatient(readings) || unpublished_;
                continue;
            }
            if (count_allowance_.has_some())
                next_to_count_ = index + 1;
            charged([&] { unpublished_ = database.recount(readings) || unpublished_; });
            beat();
        }
    }

    void publish(const Readings &readings)
    {
        const model::Duration age = readings.now - published_at_;
        const bool retry = rows_left_out_ > 0 && age >= readings.naptime;
        if (!(unpublished_ || retry) ||
            !model::should_refresh(true, age, readings.naptime, publish_allowance_))
            return;

        const model::Time start = pg::now();
        std::size_t row_count = 0;
        std::size_t temporary_count = 0;
        for (const DatabaseWatch &database : databases_) {
            row_count += database.row_count();
            temporary_count += database.temporary_tables().size();
        }
        const auto rows = pg::palloc_span<QueueRow>(row_count);
        const auto temporary = pg::palloc_span<monitor::TemporaryTable>(temporary_count);
        std::span<QueueRow> space = rows;
        auto next_temporary = temporary.begin();
        for (const DatabaseWatch &database : databases_) {
            space = database.write_rows(space);
            next_temporary = std::ranges::copy(database.temporary_tables(), next_temporary).out;
        }
        rows_left_out_ = publish_rows(rows, conditions_);
        publish_temporary_tables(temporary);
        unpublished_ = false;
        published_at_ = readings.now;
        publish_allowance_.spend(pg::now() - start);
    }

    void warn(Readings &readings) const
    {
        const auto oldest = pg::palloc_span<QueueRow>(databases_.size());
        std::size_t count = 0;
        for (const DatabaseWatch &database : databases_) {
            // What a census could not confirm may have been vacuumed long ago.
            const model::CensusRecord &census = database.census.record;
            const bool is_stale = census.outdated && census.taken_at &&
                                  readings.now - *census.taken_at > readings.naptime + 1min;
            if (const std::optional<QueueRow> row = database.oldest_row(); row && !is_stale)
                oldest[count++] = *row;
        }
        warn_of_old_tables(oldest.first(count), readings);
        warn_of_blocking_vacuums(readings);
    }

    void adopt_list(const CensusReport &report, const Readings &readings)
    {
        MemoryContext previous = MemoryContextSwitchTo(context_);
        const auto databases = pg::palloc_span<DatabaseWatch>(report.databases.size());
        MemoryContextSwitchTo(previous);

        for (std::size_t i = 0; i < databases.size(); i++) {
            const DatabaseRecord &record = report.databases[i];
            if (DatabaseWatch *known = find_database(databases_, record.oid)) {
                databases[i] = std::exchange(*known, {});
                known->record = record; // keeps the old array searchable
            }
            databases[i].record = record;
            databases[i].glance(readings);
        }
        for (DatabaseWatch &dropped : databases_)
            dropped.free();
        if (databases_.data() != nullptr)
            pfree(databases_.data());
        databases_ = databases;
        pfree(report.block.data());
    }

    void take_in(const RunningCensus &census, const CensusResult &result, Readings &readings)
    {
        DatabaseWatch *database = find_database(databases_, census.database);
        CensusHistory &history = database != nullptr ? database->census : list_;
        // A first census is free, or a large cluster would start with a long debt.
        if (history.record.taken_at || history.record.failures > 0)
            census_allowance_.spend(result.processor_time);

        if (result.failure != WorkerFailure::none) {
            history.note_failure(result.failure);
            if (result.failure == WorkerFailure::interrupted)
                list_.record.outdated = true; // perhaps by DROP DATABASE
            return;
        }
        history.note_success(census.baseline);
        if (database != nullptr) {
            database->adopt(result.report);
            database->note_change();
            database->glance(readings);
            charged([&] { database->recount(readings); });
        } else {
            adopt_list(result.report, readings);
        }
        unpublished_ = true;
    }

    void start_next_census(const Readings &readings)
    {
        const auto need_of = [&](const CensusHistory &history) {
            return model::CensusNeed::of(history.record, readings.now, readings.naptime,
                                         census_allowance_);
        };
        // The list comes first: it says which of the others are worth taking.
        std::optional<model::CensusNeed> greatest = need_of(list_);
        CensusHistory *history = &list_;
        CensusOrder order;
        for (DatabaseWatch &database : greatest ? std::span<DatabaseWatch>() : databases_) {
            if (const auto need = need_of(database.census); need > greatest) {
                greatest = need;
                history = &database.census;
                order = {database.record.oid, database.record.owner};
            }
        }
        if (!greatest) {
            without_slot_since_.reset();
            return;
        }

        order.log_faults = !history->fault_is_logged;
        const CensusHistory::Baseline baseline = {readings.timestamp, readings.next.xid,
                                                  catalog_writes(order.database)};
        if (start_census(order)) {
            running_ = {order.database, readings.now, baseline};
            history->record.tried_at = readings.now;
            without_slot_since_.reset();
        } else if (!without_slot_since_) {
            without_slot_since_ = readings.now;
        }
    }

    // Trouble that is over within a naptime is none: autovacuum looks no more often.
    [[nodiscard]] QueueHealth health(const Readings &readings) const
    {
        const auto has_lasted = [&](model::Time since) {
            return readings.now - since >= std::max<model::Duration>(readings.naptime, 3s);
        };
        QueueHealth health;
        const auto check = [&](const CensusHistory &census, Oid database) {
            if (census.record.failures > 0 && has_lasted(census.failing_since)) {
                health.trouble = trouble_of(census.last_failure);
                health.database = database;
            }
        };
        health.databases = static_cast<int>(databases_.size());
        for (const DatabaseWatch &database : databases_) {
            const model::CensusRecord &record = database.census.record;
            health.databases_read += record.taken_at || record.dormant ? 1 : 0;
            check(database.census, database.record.oid);
        }
        check(list_, InvalidOid);
        if (readings.now - well_off_at_ >= 3s)
            health.scheduler_lack = scheduler_.lack();
        health.rows_left_out = static_cast<std::int64_t>(rows_left_out_);

        if (!conditions_.switches.track_counts)
            health.trouble = Trouble::track_counts_off;
        else if (without_slot_since_ && has_lasted(*without_slot_since_))
            health.trouble = Trouble::no_worker_slot;
        else if (running_ && has_lasted(running_->started_at + 5s))
            health.trouble = Trouble::census_stuck;
        else if (rows_left_out_ > 0)
            health.trouble = Trouble::no_shared_memory;
        return health;
    }

    MemoryContext context_;
    Conditions conditions_;
    model::IdRateMeter id_meter_;
    model::Time ticked_at_{};

    CensusHistory list_;
    std::span<DatabaseWatch> databases_; // by OID
    std::optional<RunningCensus> running_;
    std::optional<model::Time> without_slot_since_;
    model::Allowance census_allowance_{0.01, 2s};

    std::int64_t shared_catalog_writes_ = 0;
    std::size_t next_to_count_ = 0;
    model::Allowance count_allowance_{0.004, 500ms};

    bool unpublished_ = false;
    model::Time published_at_{};
    std::size_t rows_left_out_ = 0;
    model::Allowance publish_allowance_{0.004, 500ms};

    Scheduler scheduler_;
    model::Time well_off_at_{}; // when it last lacked no slot
};

MemoryContext cluster_context;
ClusterWatch *cluster;

} // namespace

void tick()
{
    if (cluster == nullptr) {
        if (cluster_context == nullptr)
            cluster_context =
                AllocSetContextCreate(TopMemoryContext, "parvac cluster", ALLOCSET_DEFAULT_SIZES);
        cluster = new (MemoryContextAlloc(cluster_context, sizeof(ClusterWatch)))
            ClusterWatch(cluster_context);
    }
    cluster->tick();
}

void tend_workers()
{
    if (cluster != nullptr)
        cluster->tend_workers();
}

void note_new_settings()
{
    if (cluster != nullptr)
        cluster->note_change();
}

void forget_cluster()
{
    if (std::exchange(cluster, nullptr) == nullptr)
        return;
    abandon_census();
    plan::reserve_slot_for_table(false);
    withdraw_queue();
    MemoryContextReset(cluster_context);
}

} // namespace parvac::daemon
