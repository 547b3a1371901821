// parvac.queue: the supervisor's rows, joined with the counters, locks and horizon of this moment.
#include <algorithm>
#include <tuple>

#include "parvac/daemon/shared_queue.hpp"
#include "parvac/daemon/table_locks.hpp"
#include "parvac/pg/autovacuum.hpp"
#include "parvac/pg/result_set.hpp"

extern "C" {
#include "utils/memutils.h"
#include "utils/timestamp.h"
}

using namespace parvac;
using namespace parvac::daemon;
using model::QueueState;
using model::Reason;
using model::SwitchedOff;

namespace
{

struct Entry {
    const QueueRow *row = nullptr;
    Standing standing;
    Reason reason = Reason::none;
    QueueState state = QueueState::waiting;
    SwitchedOff switched_off = SwitchedOff::nothing;
    std::optional<Blocker> blocker;
    const monitor::Holder *holder = nullptr;
};

bool is_shared(const QueueRow &row)
{
    return row.traits.scope == monitor::TableScope::shared;
}

// In the order of the view. Leaves out what has ceased to be due since the supervisor looked.
std::span<const Entry> entries_of(const QueueSnapshot &queue)
{
    const Conditions &conditions = queue.conditions;
    const TableLocks locks = TableLocks::read();
    const std::span<const monitor::Holder> holders = monitor::horizon_holders();
    const model::Ids next = pg::next_ids();
    const TimestampTz now = GetCurrentTimestamp();

    const std::span<Entry> entries = pg::palloc_span<Entry>(queue.rows.size());
    std::size_t count = 0;
    for (const QueueRow &row : queue.rows) {
        CHECK_FOR_INTERRUPTS();
        Entry entry;
        entry.row = &row;
        entry.standing = Standing::of(row, conditions, next, now);
        const model::Assessment &assessment = entry.standing.assessment;

        const Oid lock_database = is_shared(row) ? InvalidOid : row.database.oid;
        const int worker = locks.autovacuum_on(lock_database, row.traits.relid);
        const bool running =
            worker != 0 && pg::ProcessFacts::of(worker).database == row.database.oid;
        if (assessment.reason == Reason::none && !running)
            continue;

        entry.reason = assessment.reason != Reason::none ? assessment.reason : row.marks.reason;
        entry.switched_off =
            model::switched_off(assessment, row.traits.facts.enabled, conditions.switches,
                                conditions.limits.freeze_ages);
        if (entry.switched_off == SwitchedOff::nothing && !is_scheduled(row.traits, conditions) &&
            (entry.reason == Reason::freeze_ahead || row.traits.is_partitioned))
            entry.switched_off = SwitchedOff::scheduler;
        entry.blocker = locks.blocker_of(lock_database, row.traits.relid);
        entry.holder = holder_of(row, entry.standing, holders);
        entry.state = model::state_of(
            running, {entry.switched_off, entry.blocker.has_value(), entry.holder != nullptr});
        entries[count++] = entry;
    }

    std::ranges::sort(entries.first(count), [](const Entry &one, const Entry &other) {
        return std::tie(one.state, other.standing.urgency, one.row) <
               std::tie(other.state, one.standing.urgency, other.row);
    });
    return entries.first(count);
}

// A shared catalog has an age in each database, but its rows only once.
bool is_repeat(const Entry &entry, List *&shared_catalogs_seen)
{
    if (!is_shared(*entry.row) || is_for_age(entry.reason))
        return false;
    if (list_member_oid(shared_catalogs_seen, entry.row->traits.relid))
        return true;
    shared_catalogs_seen = lappend_oid(shared_catalogs_seen, entry.row->traits.relid);
    return false;
}

const char *describe(SwitchedOff setting)
{
    if (setting == SwitchedOff::table_option)
        return "The table's option autovacuum_enabled is off.";
    if (setting == SwitchedOff::scheduler)
        return "Only the scheduler would start this: see parvac.scheduler_workers and the table's "
               "option parvac.scheduled.";
    return setting == SwitchedOff::autovacuum ? "The setting autovacuum is off."
                                              : "The setting track_counts is off.";
}

const char *describe(const Blocker &blocker)
{
    const char *who =
        blocker.pid != 0 ? psprintf("Process %d", blocker.pid) : "A prepared transaction";
    return psprintf("%s %s %s on the table.", who, blocker.granted ? "holds" : "is waiting for",
                    GetLockmodeName(DEFAULT_LOCKMETHOD, blocker.mode));
}

const char *detail_of(const Entry &entry)
{
    switch (entry.state) {
    case QueueState::disabled:
        return describe(entry.switched_off);
    case QueueState::locked:
        return describe(*entry.blocker);
    case QueueState::held_back:
        return monitor::describe(*entry.holder);
    default:
        return nullptr;
    }
}

std::optional<model::Seconds> in_whole_seconds(std::optional<model::Seconds> time)
{
    return time ? std::optional(model::Seconds(std::round(time->count()))) : std::nullopt;
}

void add_entry(const pg::ResultSet &result, const Entry &entry, std::optional<int> position,
               const Conditions &conditions)
{
    const QueueRow &row = *entry.row;
    const Standing &standing = entry.standing;
    const model::Ages ages = standing.assessment.ages;
    const auto expected = std::chrono::ceil<std::chrono::milliseconds>(standing.expected);
    result.add(
        position, database_name(row), row.traits.relid, relation_name(row, row.name),
        relation_name(row, row.part_of), name_of(entry.reason), name_of(entry.state),
        detail_of(entry), standing.assessment.score, standing.due_since,
        static_cast<double>(expected.count()), standing.counts.dead, ages.xid, ages.mxid,
        in_whole_seconds(model::time_until(ages, conditions.failsafe_ages, conditions.id_rates)));
}

} // namespace

PARVAC_SQL_FUNCTION(parvac_queue)
{
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    const QueueSnapshot queue = QueueSnapshot::take();
    if (queue.rows.empty())
        return 0;

    MemoryContext row_context =
        AllocSetContextCreate(CurrentMemoryContext, "parvac queue row", ALLOCSET_DEFAULT_SIZES);
    List *shared_catalogs_seen = NIL;
    int waiting = 0;
    for (const Entry &entry : entries_of(queue)) {
        CHECK_FOR_INTERRUPTS();
        if (is_repeat(entry, shared_catalogs_seen))
            continue;
        MemoryContext previous = MemoryContextSwitchTo(row_context);
        add_entry(result, entry,
                  entry.state == QueueState::waiting ? std::optional(++waiting) : std::nullopt,
                  queue.conditions);
        MemoryContextSwitchTo(previous);
        MemoryContextReset(row_context);
    }
    queue.release();
    return 0;
}
