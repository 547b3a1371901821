#include <algorithm>

#include "parvac/daemon/database_watch.hpp"
#include "parvac/daemon/table_locks.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/pg/autovacuum.hpp"
#include "parvac/pg/clock.hpp"

extern "C" {
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "postmaster/autovacuum.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
}

namespace parvac::daemon
{

using model::Reason;

Readings::Readings(const Conditions &current, const std::span<DatabaseWatch> &databases)
    : conditions(current), now(pg::now()), timestamp(GetCurrentTimestamp()), next(pg::next_ids()),
      naptime(std::chrono::seconds(autovacuum_naptime)), databases_(databases)
{
}

std::span<const monitor::Holder> Readings::holders()
{
    if (!holders_) {
        const std::span<monitor::Holder> holders = monitor::unnamed_horizon_holders();
        for (monitor::Holder &holder : holders) {
            if (const DatabaseWatch *database = find_database(databases_, holder.database)) {
                holder.database_name = database->record.name;
                holder.encoding = database->record.encoding;
            }
        }
        holders_ = holders;
    }
    return *holders_;
}

bool Readings::is_being_autovacuumed(Oid database, Oid relid)
{
    if (!autovacuums_) {
        const auto runs = monitor::running_vacuums();
        const auto tables = pg::palloc_span<std::pair<Oid, Oid>>(runs.size());
        std::size_t count = 0;
        for (const monitor::RunView &run : runs) {
            if (run.identity.is_autovacuum != 0)
                tables[count++] = {ProcessFacts::of(run.pid).database, run.identity.relid};
        }
        autovacuums_ = tables.first(count);
    }
    return std::ranges::find(*autovacuums_, std::pair(database, relid)) != autovacuums_->end();
}

void CensusHistory::note_success(const Baseline &started)
{
    record.taken_at = record.tried_at;
    record.failures = 0;
    record.outdated = record.in_doubt = false;
    baseline = started;
    last_failure = CensusFailure::none;
    fault_is_logged = false;
}

void CensusHistory::note_failure(CensusFailure failure)
{
    if (record.failures++ == 0)
        failing_since = record.tried_at;
    last_failure = failure;
    fault_is_logged = fault_is_logged || failure == CensusFailure::fault;
}

std::int64_t catalog_writes(Oid database)
{
    if (!OidIsValid(database))
        return pg::table_statistics(InvalidOid, DatabaseRelationId).writes;
    return pg::table_statistics(database, RelationRelationId).writes +
           pg::table_statistics(database, NamespaceRelationId).writes;
}

void DatabaseWatch::adopt(const CensusReport &report)
{
    MemoryContext previous = MemoryContextSwitchTo(GetMemoryChunkContext(report.block.data()));
    const auto watches = pg::palloc_span<TableWatch>(report.tables.size());
    MemoryContextSwitchTo(previous);

    std::size_t old = 0;
    for (std::size_t i = 0; i < watches.size(); i++) {
        const Oid relid = report.tables[i].traits.relid;
        while (old < watches_.size() && report_.tables[old].traits.relid < relid)
            old++;
        if (old < watches_.size() && report_.tables[old].traits.relid == relid)
            watches[i] = watches_[old];
    }
    free();
    report_ = report;
    watches_ = watches;
}

void DatabaseWatch::free()
{
    if (!report_.block.empty()) {
        pfree(report_.block.data());
        pfree(watches_.data());
    }
    report_ = {};
    watches_ = {};
}

void DatabaseWatch::glance(const Readings &readings)
{
    const std::optional<pg::DatabaseStatistics> statistics = pg::database_statistics(record.oid);
    if (statistics != std::exchange(statistics_, statistics))
        changed_ = true;
    const model::Ages used = model::ages_of(counted_ids_, readings.next);
    if (used.xid > headroom_.xid || used.mxid > headroom_.mxid)
        changed_ = true;

    if (changed_ && catalog_writes(record.oid) != census.baseline.catalog_writes)
        census.record.outdated = true;
    // All DDL takes an XID. A vacuum takes none, and is not counted without track_counts.
    census.record.in_doubt =
        (record.allows_connections && readings.next.xid != census.baseline.next_xid) ||
        oldest_.has_value();
    const model::Ages ages = model::ages_of(record.frozen, readings.next);
    census.record.dormant =
        model::is_dormant(statistics.has_value(), ages, readings.conditions.limits.freeze_ages);
    census.record.xid_age = ages.xid;
}

model::Assessment DatabaseWatch::recount_table(const TableTraits &table, TableWatch &watch,
                                               Readings &readings)
{
    const pg::TableStatistics statistics = statistics_of(record.oid, table);
    const model::Assessment assessment =
        model::assess(table.facts, statistics.rows, readings.conditions.limits, readings.next);

    // These are stamped after pg_class is updated. One in the future is from before a clock was
    // set.
    const TimestampTz touched_at = std::max(statistics.vacuumed_at, statistics.analyzed_at);
    if (touched_at >= census.baseline.timestamp && touched_at <= GetCurrentTimestamp())
        census.record.outdated = true;

    const bool was_vacuumed =
        statistics.vacuumed_at != std::exchange(watch.vacuumed_at, statistics.vacuumed_at);
    TableMarks &marks = watch.marks;
    if (assessment.reason == Reason::none &&
        !readings.is_being_autovacuumed(record.oid, table.relid)) {
        marks = {};
        return assessment;
    }
    if (marks.due_since == 0)
        marks.due_since = readings.timestamp;
    if (assessment.reason != Reason::none)
        marks.reason = assessment.reason;

    if (assessment.reason == Reason::dead_rows && was_vacuumed) {
        const monitor::Holder *holder =
            monitor::oldest_holder(readings.holders(), record.oid, table.scope);
        const bool was_there = holder != nullptr && holder->since <= statistics.vacuumed_at;
        marks.last_tried = was_there ? holder->xid : InvalidTransactionId;
    }
    return assessment;
}

bool DatabaseWatch::recount(Readings &readings)
{
    changed_ = false;
    counted_at_ = readings.now;
    counted_ids_ = readings.next;
    headroom_ = {PG_INT32_MAX, PG_INT32_MAX};
    listed_ = 0;
    oldest_.reset();

    bool rows_changed = false;
    model::Urgency greatest;
    for (std::size_t i = 0; i < watches_.size(); i++) {
        const TableMarks before = watches_[i].marks;
        const model::Assessment table =
            recount_table(report_.tables[i].traits, watches_[i], readings);
        rows_changed = rows_changed || watches_[i].marks != before;
        listed_ += watches_[i].marks.due_since != 0 ? 1 : 0;

        if (!model::is_past_freeze_age(table.reason)) {
            headroom_.xid =
                std::min<int64>(headroom_.xid, int64{table.freeze_ages.xid} - table.ages.xid);
            headroom_.mxid =
                std::min<int64>(headroom_.mxid, int64{table.freeze_ages.mxid} - table.ages.mxid);
            continue;
        }
        const auto urgency = model::Urgency::of(table, readings.conditions.failsafe_ages, {}, {});
        if (urgency > greatest) {
            greatest = urgency;
            oldest_ = i;
        }
    }
    return rows_changed;
}

QueueRow DatabaseWatch::row_at(std::size_t index) const
{
    const auto unpack = [&](PackedName packed) {
        QualifiedName name;
        namestrcpy(&name.schema, &report_.names[packed.schema]);
        namestrcpy(&name.table, &report_.names[packed.table]);
        return name;
    };
    const TableRecord &table = report_.tables[index];
    return {record, table.traits, unpack(table.name), unpack(table.part_of), watches_[index].marks};
}

std::span<QueueRow> DatabaseWatch::write_rows(std::span<QueueRow> space) const
{
    std::size_t written = 0;
    for (std::size_t i = 0; written < listed_; i++) {
        if (watches_[i].marks.due_since != 0)
            space[written++] = row_at(i);
    }
    return space.subspan(written);
}

std::optional<QueueRow> DatabaseWatch::oldest_row() const
{
    return oldest_ ? std::optional(row_at(*oldest_)) : std::nullopt;
}

DatabaseWatch *find_database(std::span<DatabaseWatch> databases, Oid oid)
{
    const auto found = std::ranges::lower_bound(
        databases, oid, {}, [](const DatabaseWatch &database) { return database.record.oid; });
    return found != databases.end() && found->record.oid == oid ? &*found : nullptr;
}

} // namespace parvac::daemon
