#include "parvac/run/table_run.hpp"
#include "parvac/budget/latest_settings.hpp"
#include "parvac/budget/wal_ledger.hpp"
#include "parvac/index/forecasting.hpp"
#include "parvac/index/index_pass.hpp"
#include "parvac/intercept/server_state.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/monitor/history.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/plan/index_timings.hpp"
#include "parvac/plan/pool.hpp"
#include "parvac/run/run_record.hpp"
#include "parvac/run/statement.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "storage/procarray.h"
}

namespace parvac::run
{
namespace
{

using index::Vacuum;
using model::Outcome;
using model::RunKind;
using model::SerialReason;
using plan::WorkerPolicy;

// The table's lock keeps its indexes as they are, so the server will open the same ones.
void open_indexes(Vacuum &run)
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

void prepare_io(Vacuum &run)
{
    std::uint64_t pages = run.heap_pages;
    for (Relation index : run.relations)
        pages += static_cast<BlockNumber>(index->rd_rel->relpages);
    // Only large tables are worth the system calls and the ledger's lock.
    const bool is_large = pages >= io::Ring::largest;
    const int workers = is_large ? run.policy.most_workers(run.relations) : 0;

    const bool may_have_reader =
        run.kind == RunKind::manual && workers > 0 && io::ReadAhead::is_possible();
    // The ring cannot grow beyond this once the server has it.
    if (is_large && !statement_sets_ring_size()) {
        run.ring.enlarge(budget::highest_rate(), workers, may_have_reader);
        run.ring.keep_room_to_scan(run.table);
        for (Relation index : run.relations)
            run.ring.keep_room_to_scan(index);
    }
    if (may_have_reader)
        run.reader.begin(run.table, run.ring.size(), run.dead_pages);
    if (run.heap_prefetch.is_on())
        intercept::call_at_next_delay_point();
}

// Undoes all that the run did, and enters it in the history. Its workers must be gone. Raises no
// error.
monitor::RunRecord end_run(Vacuum &run, Outcome outcome)
{
    run.leave();
    run.reader.dismiss_reader();
    run.heap_prefetch.pause();
    run.dead_pages.release();
    run.ring.release();
    index::remove_shims(run);
    plan::keep_pool_places(0);
    plan::mark_parallel_pass(InvalidOid);
    // In this order, so that whoever sees a run leave one view finds it in the other.
    const monitor::RunRecord record = sum_up(run, outcome);
    monitor::remember_run({record, run.index_records}, hindering_horizon(run));
    monitor::hide_run();
    run.payer.end();
    intercept::remove_usage(run.workers_usage, run.kind);
    return record;
}

// A termination skips error handlers. By the time of this call the server has ended the workers,
// and has not yet closed the indexes.
void at_transaction_event(XactEvent event, void * /*argument*/)
{
    if (Vacuum *run = event == XACT_EVENT_ABORT ? Vacuum::current() : nullptr)
        end_run(*run, Outcome::canceled);
}

// parvac gives catalogs no workers, while the server does in a manual vacuum. That is worth more
// than the ledger when there is no limit to keep.
bool is_faster_on_stock(Relation table, const VacuumParams &params)
{
    if (!IsCatalogRelation(table) || params.nworkers < 0 || max_parallel_maintenance_workers == 0 ||
        VacuumCostActive || budget::latest_settings().ceiling.is_limited() ||
        budget::has_wal_ceiling() || options::max_replica_lag > 0)
        return false;

    int count = 0;
    Relation *indexes = nullptr;
    vac_open_indexes(table, RowExclusiveLock, &count, &indexes);
    const bool faster = plan::count_large(std::span(indexes, count)) > 1;
    vac_close_indexes(count, indexes, NoLock);
    return faster;
}

bool is_needless(Relation table, const VacuumParams &params, model::Reason reason,
                 model::Duration naptime)
{
    const auto key = monitor::TableKey::of(table);
    const monitor::TableHistory history = monitor::history_of(key);

    // This worker has waited for the lock while the scheduler froze the table.
    if (params.is_wraparound)
        return !is_past_freeze_age(reason) && history.last_kind == RunKind::scheduler;

    const bool is_futile =
        reason == model::Reason::dead_rows && TransactionIdIsValid(history.futile.horizon()) &&
        history.futile.puts_off(GetOldestNonRemovableTransactionId(table), pg::now(), naptime);
    if (is_futile)
        monitor::count_put_off(key);
    return is_futile;
}

// The level at which the server has just reported this vacuum, or 0 if it has not.
int report_level(const Vacuum &run, const VacuumParams &params)
{
    if ((params.options & VACOPT_VERBOSE) != 0)
        return INFO;
    const bool logged =
        is_automatic(run.kind) && params.log_min_duration >= 0 &&
        pg::now() - run.started_at >= std::chrono::milliseconds(params.log_min_duration);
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
        index::Participant::current() != nullptr || is_faster_on_stock(table, *params)) {
        heap_vacuum_rel(table, params, strategy);
        return;
    }

    const options::TableOptions table_options = options::effective_table_options(table);
    const RunKind kind = pg::kind_of_process();
    const monitor::Due due = is_automatic(kind) ? monitor::due_in_queue(table) : monitor::Due{};
    if (is_automatic(kind) && table_options.is_scheduled &&
        is_needless(table, *params, due.reason, table_options.naptime))
        return;

    Vacuum run;
    run.kind = kind;
    run.leader = pg::backend_number();
    run.table = table;
    run.heap_pages = RelationGetNumberOfBlocks(table);
    open_record(run, due);
    run.freeze = freeze_task(run, *params, table_options.is_scheduled);
    run.unyielding_ages = due.unyielding_ages;
    run.started_at = pg::now();
    run.outer_error_context = error_context_stack;
    run.policy = is_automatic(run.kind)
                     ? WorkerPolicy::for_autovacuum(table, table_options,
                                                    params->index_cleanup == VACOPTVALUE_DISABLED)
                     : WorkerPolicy::for_manual_vacuum(table, *params);
    const bool follows_failed_pass = run.policy.veto == SerialReason::earlier_failure;
    open_indexes(run);
    run.ring = io::Ring(strategy);
    if (io::may_advise(table, run.heap_pages))
        run.heap_prefetch.begin(table, *params, run.dead_pages);

    // For a temporary table the server launches no workers anyway, and has its own warning.
    VacuumParams serial_params = *params;
    if (!RelationUsesLocalBuffers(table))
        serial_params.nworkers = -1;

    run.payer.begin(table, run.kind, budget::Command::vacuum, table_options.cost_weight);
    run.disk_clock_at_start = io::DiskClock::read(run.payer);
    run.enter();
    int level = 0;
    pg::on_error(
        [&] {
            monitor::show_run(run.identity, run.index_records, run.freeze);
            prepare_io(run);
            index::begin_forecast(run, *params);
            if (!run.index_records.empty())
                index::install_shims(run);
            heap_vacuum_rel(table, &serial_params, run.ring.strategy());
            run.reader.pause(); // the failsafe skips the index passes, which do this
            count_dead_rows(run, *params);
            level = report_level(run, *params);
            run.payer.waive_as_the_server_would();
            // A truncation takes an XID, and keeps the table locked on standbys until the commit.
            run.settle(TransactionIdIsValid(GetTopTransactionIdIfAny())
                           ? std::optional(budget::tick_interval)
                           : std::nullopt);
        },
        [&] {
            end_run(run,
                    geterrcode() == ERRCODE_QUERY_CANCELED ? Outcome::canceled : Outcome::failed);
        });
    const monitor::RunRecord record = end_run(run, Outcome::completed);

    if (follows_failed_pass)
        plan::forget_failed_pass(RelationGetRelid(table));
    if (level != 0 && !run.relations.empty())
        monitor::report_run(level, record, run.bulk_delete_workers, run.cleanup_workers);
    vac_close_indexes(static_cast<int>(run.relations.size()), run.relations.data(), NoLock);
}

} // namespace parvac::run
