#include "parvac/daemon/scheduled_table.hpp"
#include "parvac/budget/cost_settings.hpp"
#include "parvac/budget/latest_settings.hpp"
#include "parvac/daemon/due_lookup.hpp"
#include "parvac/daemon/quiet_worker.hpp"
#include "parvac/intercept/autovacuum_role.hpp"
#include "parvac/model/risk.hpp"
#include "parvac/options/table_options.hpp"
#include "parvac/pg/autovacuum.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/statistics.hpp"

extern "C" {
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/dbcommands.h"
#include "postmaster/autovacuum.h"
#include "storage/lmgr.h"
#include "utils/backend_status.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timeout.h"
}

namespace parvac::daemon
{
namespace
{

using model::Reason;
using model::TryResult;

// It holds a snapshot, and with it the horizon.
constexpr std::chrono::milliseconds longest_partitioned_analyze = std::chrono::minutes(10);

monitor::Due due;
bool has_reached_table;
std::optional<model::Time> deadline;

// The server would wait for each partition's lock, and read a foreign one. So this takes them all
// beforehand, beyond this transaction, and keeps new partitions out. Says why if it cannot.
std::optional<TryResult> lock_partitions(Oid top)
{
    for (List *tables = lappend_oid(NIL, top); tables != NIL;) {
        const Oid table = llast_oid(tables);
        tables = list_delete_last(tables);
        const char kind = get_rel_relkind(table);
        if (kind == RELKIND_FOREIGN_TABLE)
            return TryResult::not_due;

        const bool has_partitions = kind == RELKIND_PARTITIONED_TABLE;
        LOCKTAG tag;
        SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
        if (LockAcquire(&tag, has_partitions ? ShareUpdateExclusiveLock : AccessShareLock, true,
                        true) == LOCKACQUIRE_NOT_AVAIL)
            return TryResult::locked;
        if (has_partitions) {
            AcceptInvalidationMessages();
            tables = list_concat(tables, find_inheritance_children(table, NoLock));
        }
    }
    return std::nullopt;
}

model::Assessment assess_again(Relation table, const Order &order)
{
    if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE) {
        // Only the supervisor has counted its changes.
        model::Assessment counted;
        counted.needs_analyze =
            pg::table_statistics(MyDatabaseId, order.table).analyzed_at <= order.due_since;
        return without_vacuum(counted);
    }
    const model::Assessment live = assess_live(table);
    return order.only_analyze ? without_vacuum(live) : looking_ahead(live, true);
}

// The supervisor's word may be old, and it does not know this database's own settings.
bool may_start(Relation table)
{
    const AutoVacOpts *stored = options::autovacuum_options(table);
    return AutoVacuumingActive() && budget::latest_settings().enabled &&
           options::effective_table_options(table).is_scheduled &&
           (stored == nullptr || stored->enabled) && !RelationUsesLocalBuffers(table);
}

std::optional<model::Ids> frozen_ids_of(Oid table)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    if (row == nullptr)
        return std::nullopt;
    const model::Ids ids = pg::facts_of(*reinterpret_cast<Form_pg_class>(GETSTRUCT(row))).frozen;
    ReleaseSysCache(row);
    return ids;
}

// Closes the table.
void vacuum_as_autovacuum(Relation table, const model::Assessment &assessment)
{
    const Oid relid = RelationGetRelid(table);
    const bool is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
    VacuumParams params = pg::autovacuum_params(assessment, options::autovacuum_options(table));
    const auto source = budget::CostSource::for_autovacuum(table);
    const auto settings = budget::CostSettings::current();
    intercept::set_cost_settings(source.delay_ms(settings), source.limit(settings));

    const char *database = get_database_name(MyDatabaseId);
    const char *name = psprintf("%s.%s", get_namespace_name(RelationGetNamespace(table)),
                                RelationGetRelationName(table));
    show_table_name(table->rd_rel->relname);
    relation_close(table, NoLock);

    // Monitors know autovacuum by these texts.
    const bool vacuums = (params.options & VACOPT_VACUUM) != 0;
    SetCurrentStatementStartTimestamp();
    pgstat_report_activity(STATE_RUNNING,
                           psprintf("autovacuum:%s%s %s%s", vacuums ? " VACUUM" : "",
                                    assessment.needs_analyze ? " ANALYZE" : "", name,
                                    params.is_wraparound ? pg::wraparound_remark : ""));

    has_reached_table = true;
    set_logged(Logged::everything);
    intercept::wait_for_locks(true);
    if (is_partitioned) {
        deadline = pg::now() + longest_partitioned_analyze;
        enable_timeout_after(STATEMENT_TIMEOUT, longest_partitioned_analyze.count());
    }
    pg::on_error([&] { pg::run_vacuum(relid, params, CurrentMemoryContext); },
                 [&] {
                     note_error(geterrcode());
                     errcontext(vacuums ? "automatic vacuum of table \"%s.%s\""
                                        : "automatic analyze of table \"%s.%s\"",
                                database, name);
                 });
    disable_timeout(STATEMENT_TIMEOUT, false);
    deadline.reset();
    QueryCancelPending = 0; // it was meant for that table
    intercept::wait_for_locks(false);
    set_logged(Logged::faults);
}

TryResult try_table(const Order &order)
{
    if (!ConditionalLockRelationOid(order.table, ShareUpdateExclusiveLock))
        return TryResult::locked;
    Relation table = try_relation_open(order.table, NoLock);
    if (table == nullptr)
        return TryResult::not_due;

    const bool is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
    const model::Assessment assessment = assess_again(table, order);
    std::optional<TryResult> obstacle;
    if (assessment.reason == Reason::none)
        obstacle = TryResult::not_due;
    else if (!may_start(table))
        obstacle = TryResult::failed;
    else if (is_partitioned)
        obstacle = lock_partitions(order.table);
    if (obstacle) {
        relation_close(table, NoLock);
        return *obstacle;
    }

    due = {assessment.reason, order.due_since, std::nullopt};
    if (!is_past_freeze_age(assessment.reason))
        due.unyielding_ages = model::unyielding_ages(assessment.freeze_ages, order.id_rates);
    const model::Ids next = pg::next_ids();
    vacuum_as_autovacuum(table, assessment);

    const model::Ages ages = model::ages_of(frozen_ids_of(order.table).value_or(next), next);
    const model::Ages early = model::early_ages(assessment.freeze_ages);
    return is_for_age(assessment.reason) && (ages.xid > early.xid || ages.mxid > early.mxid)
               ? TryResult::no_gain
               : TryResult::done;
}

} // namespace

Report serve(const Order &order)
{
    // What the vacuum needs must outlive its transactions.
    MemoryContext context = CurrentMemoryContext;
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    MemoryContextSwitchTo(context);

    const TryResult result = try_table(order);
    const Report report = {order.database, order.table, result, true, frozen_ids_of(order.table)};

    CommitTransactionCommand();
    LockReleaseSession(DEFAULT_LOCKMETHOD);
    MemoryContextSwitchTo(context);
    has_reached_table = false;
    return report;
}

Report report_at_exit(const Order &order)
{
    const WorkerFailure failure = failure_of_process();
    TryResult result = failure == WorkerFailure::locked ? TryResult::locked : TryResult::yielded;
    if (failure == WorkerFailure::fault || (deadline && pg::now() >= *deadline))
        result = TryResult::failed;
    return {order.database, order.table, result, has_reached_table, std::nullopt};
}

monitor::Due scheduled_due()
{
    return due;
}

} // namespace parvac::daemon
