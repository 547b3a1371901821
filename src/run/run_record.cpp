#include "parvac/run/run_record.hpp"
#include "parvac/monitor/history.hpp"
#include "parvac/options/table_options.hpp"
#include "parvac/pg/autovacuum.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/progress.hpp"
#include "parvac/pg/row_counts.hpp"

extern "C" {
#include "access/multixact.h"
#include "commands/dbcommands.h"
#include "executor/instrument.h"
#include "mb/pg_wchar.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace parvac::run
{
namespace
{

using model::Outcome;
using model::SerialReason;

// A table that has lost its schema must still be vacuumed.
void copy_name(NameData &target, const char *name)
{
    namestrcpy(&target, name != nullptr ? name : "?");
}

SerialReason serial_reason_of(const index::Vacuum &run, Outcome outcome)
{
    if (run.bulk_delete_workers.launched + run.cleanup_workers.launched > 0)
        return SerialReason::none;
    if (run.serial_reason)
        return *run.serial_reason;
    if (run.policy.veto != SerialReason::none)
        return run.policy.veto;
    // Only a vacuum that went all the way has shown how little there was to do.
    return outcome == Outcome::completed ? SerialReason::too_little_work
                                         : SerialReason::no_index_pass;
}

// At most how many dead items the server found and handed to no index that parvac watches.
std::optional<std::int64_t> dead_items_elsewhere(const index::Vacuum &run,
                                                 const VacuumParams &params)
{
    // In these cases it drops the items as it goes, and its last count is not the whole.
    if (run.relations.empty() || params.index_cleanup == VACOPTVALUE_DISABLED ||
        run.payer.failsafe_fired())
        return std::nullopt;
    const std::optional<std::int64_t> last = pg::last_dead_items();
    return last && run.time.index_passes > 0 ? 0 : last;
}

} // namespace

monitor::TableIdentity identify(Relation table)
{
    monitor::TableIdentity identity;
    copy_name(identity.database, get_database_name(MyDatabaseId));
    copy_name(identity.schema, get_namespace_name(RelationGetNamespace(table)));
    identity.table = table->rd_rel->relname;
    identity.database_id = table->rd_rel->relisshared ? InvalidOid : MyDatabaseId;
    identity.relid = RelationGetRelid(table);
    identity.encoding = GetDatabaseEncoding();

    if (const Oid owner = options::topmost_owner(table); OidIsValid(owner)) {
        copy_name(identity.owner_schema, get_namespace_name(get_rel_namespace(owner)));
        copy_name(identity.owner, get_rel_name(owner));
    }
    return identity;
}

void open_record(index::Vacuum &run, const monitor::Due &due)
{
    monitor::RunIdentity &identity = run.identity;
    identity = {identify(run.table)};
    identity.run_id = monitor::new_run_id();
    identity.started_at = GetCurrentTimestamp();
    identity.kind = run.kind;
    identity.reason = due.reason;
    identity.due_since = due.since;
    run.wal_bytes_at_start = pgWalUsage.wal_bytes;
    run.counts_at_start = pg::table_counts(run.table);
}

model::FreezeTask freeze_task(const index::Vacuum &run, const VacuumParams &params,
                              bool is_scheduled)
{
    return {.frozen = {run.table->rd_rel->relfrozenxid, run.table->rd_rel->relminmxid},
            .horizon = {GetOldestNonRemovableTransactionId(run.table), GetOldestMultiXactId()},
            .next = pg::next_ids(),
            .prevents_wraparound = params.is_wraparound,
            .is_scheduled = is_scheduled};
}

void count_dead_rows(index::Vacuum &run, const VacuumParams &params)
{
    const std::optional<model::TableCounts> counts = pg::table_counts(run.table);
    if (run.counts_at_start && counts)
        run.dead_rows =
            model::dead_rows_of(*run.counts_at_start, *counts,
                                {run.dead_items_in_passes, dead_items_elsewhere(run, params)},
                                run.identity.reason == model::Reason::dead_rows);
}

TransactionId hindering_horizon(const index::Vacuum &run)
{
    // Without an older transaction, what is left has died since or was on a pinned page.
    const bool was_held = run.freeze.horizon.xid != run.freeze.next.xid;
    return was_held && run.dead_rows && run.dead_rows->left > 0 ? run.freeze.horizon.xid
                                                                : InvalidTransactionId;
}

monitor::RunRecord sum_up(index::Vacuum &run, Outcome outcome)
{
    const budget::Spend spend = run.payer.total_spend();
    model::TimeSpent &time = run.time;
    time.elapsed = pg::now() - run.started_at;
    time.process_time += time.elapsed - run.waiting_for_workers;
    time.on_disk += run.disk_wait().time;
    time.asleep = budget::Tab::of(run.leader).sleeps();
    for (const monitor::IndexRecord &index : run.index_records)
        time.add_index(index.elapsed);

    monitor::RunRecord record;
    record.identity = run.identity;
    record.elapsed = time.elapsed;
    record.asleep = spend.asleep;
    record.cost = spend.cost;
    // The server has added the workers' by now.
    record.wal_bytes = static_cast<std::int64_t>(pgWalUsage.wal_bytes - run.wal_bytes_at_start);
    if (run.dead_rows) {
        record.rows_removed = run.dead_rows->removed;
        record.rows_left = run.dead_rows->left;
    }
    record.index_passes = time.index_passes;
    record.workers_planned = run.bulk_delete_workers.planned + run.cleanup_workers.planned;
    record.workers_launched = run.bulk_delete_workers.launched + run.cleanup_workers.launched;
    record.outcome =
        outcome == Outcome::completed && run.payer.failsafe_fired() ? Outcome::failsafe : outcome;
    record.serial_reason = serial_reason_of(run, record.outcome);
    record.limited_by = model::limited_by(time, run.dead_rows && run.dead_rows->held_back);
    return record;
}

} // namespace parvac::run
