#include <algorithm>
#include <utility>

#include "parvac/daemon/database_watch.hpp"

extern "C" {
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_seclabel.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
}

namespace parvac::daemon
{

using model::Reason;

namespace
{

bool is_impatient(const TableTraits &table)
{
    return table.naptime > 0;
}

} // namespace

void CensusHistory::note_success(const Baseline &started)
{
    record.taken_at = record.tried_at;
    record.failures = 0;
    record.outdated = record.in_doubt = false;
    baseline = started;
    last_failure = WorkerFailure::none;
    fault_is_logged = false;
}

void CensusHistory::note_failure(WorkerFailure failure)
{
    if (record.failures++ == 0)
        failing_since = record.tried_at;
    last_failure = failure;
    fault_is_logged = fault_is_logged || failure == WorkerFailure::fault;
}

std::int64_t catalog_writes(Oid database)
{
    if (!OidIsValid(database))
        return pg::table_statistics(InvalidOid, DatabaseRelationId).writes;
    return pg::table_statistics(database, RelationRelationId).writes +
           pg::table_statistics(database, NamespaceRelationId).writes +
           pg::table_statistics(database, SecLabelRelationId).writes;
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
    listed_ = std::ranges::count_if(
        watches, [](const TableWatch &watch) { return watch.marks.due_since != 0; });
    has_impatient_ = std::ranges::any_of(report.tables, is_impatient, &TableRecord::traits);
    is_in_trouble = false;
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

std::optional<std::size_t> DatabaseWatch::index_of(Oid relid) const
{
    const auto relid_of = [](const TableRecord &table) { return table.traits.relid; };
    const auto found = std::ranges::lower_bound(report_.tables, relid, {}, relid_of);
    if (found == report_.tables.end() || relid_of(*found) != relid)
        return std::nullopt;
    return found - report_.tables.begin();
}

// The server counts no changes for a partitioned table, and forgets a partition's at each analyze.
void DatabaseWatch::count_changes(std::size_t partition, const pg::TableStatistics &statistics)
{
    const std::int64_t writes =
        statistics.writes - std::exchange(watches_[partition].writes, statistics.writes);
    if (writes <= 0 || !report_.tables[partition].traits.facts.enabled)
        return;
    for (auto above = index_of(report_.tables[partition].partition_of); above;
         above = index_of(report_.tables[*above].partition_of)) {
        // Of the writes since the last count, some came before an analyze since.
        TableWatch &watch = watches_[*above];
        watch.marks.changed +=
            watch.was_just_analyzed ? std::min(writes, statistics.rows.changed) : writes;
        rows_changed_ = rows_changed_ || watch.marks.due_since != 0;
    }
}

void DatabaseWatch::weigh_for_scheduler(std::size_t index, Readings &readings)
{
    const TableTraits &table = report_.tables[index].traits;
    const Conditions &conditions = readings.conditions;
    TableWatch &watch = watches_[index];
    if (!is_scheduled(table, conditions) || !table.facts.enabled)
        return;

    const Standing standing =
        Standing::of(record.oid, table, watch.marks, conditions, readings.next, readings.timestamp);
    const bool is_old = is_for_age(standing.assessment.reason);
    const monitor::Holder *holder =
        is_old || TransactionIdIsValid(standing.futile.horizon())
            ? monitor::oldest_holder(readings.holders(), record.oid, table.scope)
            : nullptr;
    const bool is_futile =
        holder != nullptr &&
        (is_old ? !model::would_gain_age(standing.assessment, {holder->xid, holder->age})
                : standing.futile.puts_off(holder->xid, readings.now, readings.naptime_of(table)));

    watch.assessment = is_futile ? without_vacuum(standing.assessment) : standing.assessment;
    watch.effort = standing.effort;
    watch.due_since = standing.due_since;
}

model::Assessment DatabaseWatch::recount_table(std::size_t index, Readings &readings)
{
    const TableTraits &table = report_.tables[index].traits;
    TableWatch &watch = watches_[index];
    TableMarks &marks = watch.marks;
    const pg::TableStatistics statistics = statistics_of(record.oid, table, marks);
    const model::Assessment assessment =
        assess(table, statistics.rows, readings.conditions, readings.next);
    if (OidIsValid(report_.tables[index].partition_of))
        count_changes(index, statistics);

    // These are stamped after pg_class is updated. One in the future is from before a clock was
    // set.
    const TimestampTz touched_at = std::max(statistics.vacuumed_at, statistics.analyzed_at);
    if (touched_at >= census.baseline.timestamp && touched_at <= GetCurrentTimestamp())
        census.record.outdated = true;

    const TableMarks before = marks;
    watch.assessment = {};
    if (assessment.reason != Reason::none) {
        if (marks.due_since == 0 ||
            (marks.reason == Reason::freeze_ahead && is_past_freeze_age(assessment.reason)))
            marks.due_since = readings.timestamp;
        marks.reason = assessment.reason;
        weigh_for_scheduler(index, readings);
    } else if (!readings.is_being_autovacuumed(record.oid, table.relid)) {
        marks = {.changed = marks.changed};
        watch.tries.forget_setbacks();
        watch.has_overrun = false;
    } else if (marks.due_since == 0) {
        marks.due_since = readings.timestamp;
    }
    listed_ += (marks.due_since != 0 ? 1 : 0) - (before.due_since != 0 ? 1 : 0);
    rows_changed_ = rows_changed_ || marks != before;
    return assessment;
}

// Calls back with the assessment of each table that is wanted.
template <typename Wanted, typename Visit>
bool DatabaseWatch::recount_where(Readings &readings, const Wanted &wanted, const Visit &visit)
{
    const auto for_each = [&](bool partitioned, const auto &step) {
        for (std::size_t i = 0; i < watches_.size(); i++) {
            const TableTraits &table = report_.tables[i].traits;
            if (table.is_partitioned == partitioned && wanted(table))
                step(i);
        }
    };
    const auto recount = [&](std::size_t i) { visit(i, recount_table(i, readings)); };

    for_each(true, [&](std::size_t i) { look_for_analyze(i); });
    for_each(false, recount);
    for_each(true, recount);
    return std::exchange(rows_changed_, false);
}

void DatabaseWatch::look_for_analyze(std::size_t partitioned)
{
    TableWatch &watch = watches_[partitioned];
    const TimestampTz analyzed_at =
        pg::table_statistics(record.oid, report_.tables[partitioned].traits.relid).analyzed_at;
    watch.was_just_analyzed = analyzed_at != std::exchange(watch.analyzed_at, analyzed_at);
    if (watch.was_just_analyzed)
        watch.marks.changed = 0;
}

bool DatabaseWatch::recount(Readings &readings)
{
    changed_ = false;
    counted_at_ = readings.now;
    counted_ids_ = readings.next;
    headroom_ = {PG_INT32_MAX, PG_INT32_MAX};
    oldest_.reset();

    model::Urgency greatest;
    const auto note_ages = [&](std::size_t index, const model::Assessment &table) {
        if (!is_past_freeze_age(table.reason)) {
            const model::Ages early = model::early_ages(table.freeze_ages);
            headroom_.xid = std::min<int64>(headroom_.xid, int64{early.xid} - table.ages.xid);
            headroom_.mxid = std::min<int64>(headroom_.mxid, int64{early.mxid} - table.ages.mxid);
            return;
        }
        const auto urgency = model::Urgency::of(table, readings.conditions.failsafe_ages, {}, {});
        if (urgency > greatest) {
            greatest = urgency;
            oldest_ = index;
        }
    };
    return recount_where(
        readings, [](const TableTraits &) { return true; }, note_ages);
}

bool DatabaseWatch::recount_impatient(Readings &readings)
{
    return has_impatient_ && recount_where(readings, is_impatient, [](auto...) {});
}

void DatabaseWatch::recount_one(std::size_t index, std::optional<model::Ids> frozen,
                                Readings &readings)
{
    TableTraits &table = report_.tables[index].traits;
    if (frozen)
        table.facts.frozen = *frozen;
    if (table.is_partitioned)
        look_for_analyze(index);
    if (!is_past_freeze_age(recount_table(index, readings).reason) && oldest_ == index)
        oldest_.reset();
    changed_ = true;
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
