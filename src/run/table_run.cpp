#include <utility>

#include "parvac/budget/delay_loop.hpp"
#include "parvac/budget/latest_settings.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/monitor/history.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/index/index_pass.hpp"
#include "parvac/plan/index_timings.hpp"
#include "parvac/plan/pool.hpp"
#include "parvac/index/read_ahead.hpp"
#include "parvac/run/table_run.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "commands/dbcommands.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace parvac::vacuum
{
namespace
{

using model::Outcome;
using model::SerialReason;

RunState *active_run;

// A table that has lost its schema must still be vacuumed.
void copy_name(NameData &target, const char *name)
{
    namestrcpy(&target, name != nullptr ? name : "?");
}

monitor::RunIdentity identify(Relation table)
{
    monitor::RunIdentity identity;
    identity.run_id = monitor::new_run_id();
    identity.started_at = GetCurrentTimestamp();
    copy_name(identity.database, get_database_name(MyDatabaseId));
    copy_name(identity.schema, get_namespace_name(RelationGetNamespace(table)));
    identity.table = table->rd_rel->relname;
    identity.relid = RelationGetRelid(table);
    identity.encoding = GetDatabaseEncoding();
    identity.is_autovacuum = pg::is_autovacuum() ? 1 : 0;
    return identity;
}

// The table's lock keeps its indexes as they are, so the server will open the same ones.
void open_indexes(RunState &run)
{
    int count = 0;
    Relation *relations = nullptr;
    vac_open_indexes(run.table, RowExclusiveLock, &count, &relations);
    run.relations = std::span(relations, count);

    // A catalog's indexes serve the very lookups that a pass makes, so they are left alone.
    run.index_records =
        pg::palloc_span<monitor::IndexRecord>(IsCatalogRelation(run.table) ? 0 : count);
    for (std::size_t i = 0; i < run.index_records.size(); i++) {
        run.index_records[i].name = relations[i]->rd_rel->relname;
        run.index_records[i].indexrelid = RelationGetRelid(relations[i]);
    }
}

SerialReason serial_reason_of(const RunState &run)
{
    if (run.bulk_delete_workers.launched + run.cleanup_workers.launched > 0)
        return SerialReason::none;
    return run.serial_reason.value_or(
        run.policy.veto != SerialReason::none ? run.policy.veto : SerialReason::too_little_work);
}

// Undoes all that the run did, and enters it in the history. Its workers must be gone. Raises no
// error.
monitor::RunRecord end_run(Outcome outcome)
{
    RunState &run = *std::exchange(active_run, nullptr);
    end_read_ahead();
    remove_shims();
    keep_pool_places(0);
    note_parallel_pass(InvalidOid);
    // The workers have counted it in the statistics themselves.
    run.workers_io_time.remove_from_process();

    const budget::VacuumBill bill = budget::current_bill();
    model::TimeSpent &time = run.time;
    time.elapsed = pg::now() - run.started_at;
    time.process_time += time.elapsed - run.waiting_for_workers;
    time.asleep = bill.spend.asleep;
    time.under_ceiling = bill.spend.under_ceiling;

    monitor::RunRecord record;
    record.identity = run.identity;
    record.elapsed = time.elapsed;
    record.asleep = time.asleep;
    record.cost = bill.spend.cost;
    record.index_passes = time.index_passes;
    record.workers_planned = run.bulk_delete_workers.planned + run.cleanup_workers.planned;
    record.workers_launched = run.bulk_delete_workers.launched + run.cleanup_workers.launched;
    record.outcome = outcome == Outcome::completed && bill.failsafe ? Outcome::failsafe : outcome;
    record.serial_reason = serial_reason_of(run);
    record.limited_by = model::limited_by(time);

    // In this order, so that whoever sees a run leave one view finds it in the other.
    monitor::remember_run({record, run.index_records});
    monitor::hide_run();
    budget::end_vacuum();
    return record;
}

// A termination skips error handlers. By the time of this call the server has ended the workers,
// and has not yet closed the indexes.
void at_transaction_event(XactEvent event, void * /*argument*/)
{
    if (event == XACT_EVENT_ABORT && active_run != nullptr)
        end_run(Outcome::canceled);
}

// parvac gives catalogs no workers, while the server does in a manual vacuum. That is worth more
// than the ledger when there is no limit to keep.
bool is_faster_on_stock(Relation table, const VacuumParams &params)
{
    if (!IsCatalogRelation(table) || params.nworkers < 0 || max_parallel_maintenance_workers == 0 ||
        VacuumCostActive || budget::latest_settings().ceiling.is_limited())
        return false;

    int count = 0;
    Relation *indexes = nullptr;
    vac_open_indexes(table, RowExclusiveLock, &count, &indexes);
    const bool faster = has_several_large(std::span(indexes, count));
    vac_close_indexes(count, indexes, NoLock);
    return faster;
}

// The level at which the server has just reported this vacuum, or 0 if it has not.
int report_level(const VacuumParams &params, model::Duration elapsed)
{
    if ((params.options & VACOPT_VERBOSE) != 0)
        return INFO;
    const bool logged = pg::is_autovacuum() && params.log_min_duration >= 0 &&
                        elapsed >= std::chrono::milliseconds(params.log_min_duration);
    return logged ? LOG : 0;
}

} // namespace

void install_table_runs()
{
    RegisterXactCallback(at_transaction_event, nullptr);
}

void vacuum_table(Relation table, VacuumParams *params, BufferAccessStrategy strategy)
{
    // Another access method may borrow heap's vacuum, with who knows what around it.
    if (!budget::latest_settings().enabled || table->rd_tableam != GetHeapamTableAmRoutine() ||
        active_run != nullptr || is_faster_on_stock(table, *params)) {
        heap_vacuum_rel(table, params, strategy);
        return;
    }

    const options::TableOptions table_options = options::effective_table_options(table);
    RunState run;
    run.table = table;
    run.identity = identify(table);
    run.started_at = pg::now();
    run.outer_error_context = error_context_stack;
    run.policy = pg::is_autovacuum()
                     ? WorkerPolicy::for_autovacuum(table, table_options,
                                                    params->index_cleanup == VACOPTVALUE_DISABLED)
                     : WorkerPolicy::for_manual_vacuum(table, *params);
    const bool serving_failure_note = run.policy.veto == SerialReason::earlier_failure;
    open_indexes(run);

    // For a temporary table the server launches no workers anyway, and has its own warning.
    VacuumParams serial_params = *params;
    if (!RelationUsesLocalBuffers(table))
        serial_params.nworkers = -1;

    budget::begin_vacuum(table, table_options.cost_weight);
    active_run = &run;
    int level = 0;
    pg::on_error(
        [&] {
            monitor::show_run(run.identity, run.index_records);
            if (!run.index_records.empty()) {
                install_shims(run);
                begin_read_ahead(run, strategy);
            }
            heap_vacuum_rel(table, &serial_params, strategy);
            pause_read_ahead(nullptr); // the failsafe skips the index passes, which do this
            level = report_level(*params, pg::now() - run.started_at);
            budget::settle();
        },
        [] {
            end_run(geterrcode() == ERRCODE_QUERY_CANCELED ? Outcome::canceled : Outcome::failed);
        });
    const monitor::RunRecord record = end_run(Outcome::completed);

    if (serving_failure_note)
        clear_failure_note(RelationGetRelid(table));
    if (level != 0 && !run.relations.empty())
        monitor::report_run(level, record, run.bulk_delete_workers, run.cleanup_workers);
    vac_close_indexes(static_cast<int>(run.relations.size()), run.relations.data(), NoLock);
}

} // namespace parvac::vacuum
