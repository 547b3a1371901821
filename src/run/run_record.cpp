#include "parvac/run/run_record.hpp"
#include "parvac/monitor/history.hpp"
#include "parvac/pg/clock.hpp"

extern "C" {
#include "commands/dbcommands.h"
#include "mb/pg_wchar.h"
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

SerialReason serial_reason_of(const index::Vacuum &run)
{
    if (run.bulk_delete_workers.launched + run.cleanup_workers.launched > 0)
        return SerialReason::none;
    return run.serial_reason.value_or(
        run.policy.veto != SerialReason::none ? run.policy.veto : SerialReason::too_little_work);
}

} // namespace

monitor::RunIdentity identify(const index::Vacuum &run, const VacuumParams & /*params*/)
{
    Relation table = run.table;
    monitor::RunIdentity identity;
    identity.run_id = monitor::new_run_id();
    identity.started_at = GetCurrentTimestamp();
    copy_name(identity.database, get_database_name(MyDatabaseId));
    copy_name(identity.schema, get_namespace_name(RelationGetNamespace(table)));
    identity.table = table->rd_rel->relname;
    identity.relid = RelationGetRelid(table);
    identity.encoding = GetDatabaseEncoding();
    identity.is_autovacuum = run.kind == model::RunKind::autovacuum ? 1 : 0;
    return identity;
}

monitor::RunRecord sum_up(index::Vacuum &run, Outcome outcome)
{
    const budget::Spend spend = run.payer.total_spend();
    model::TimeSpent &time = run.time;
    time.elapsed = pg::now() - run.started_at;
    time.process_time += time.elapsed - run.waiting_for_workers;
    time.on_disk += run.disk_wait().time;
    time.asleep = spend.asleep;
    time.under_ceiling = spend.under_ceiling;

    monitor::RunRecord record;
    record.identity = run.identity;
    record.elapsed = time.elapsed;
    record.asleep = time.asleep;
    record.cost = spend.cost;
    record.index_passes = time.index_passes;
    record.workers_planned = run.bulk_delete_workers.planned + run.cleanup_workers.planned;
    record.workers_launched = run.bulk_delete_workers.launched + run.cleanup_workers.launched;
    record.outcome =
        outcome == Outcome::completed && run.payer.failsafe_fired() ? Outcome::failsafe : outcome;
    record.serial_reason = serial_reason_of(run);
    record.limited_by = model::limited_by(time);
    return record;
}

} // namespace parvac::run
