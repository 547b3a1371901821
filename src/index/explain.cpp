// parvac.explain: the plan for the first bulk delete of a table's next autovacuum.
#include <algorithm>
#include <optional>

#include "parvac/budget/cost_settings.hpp"
#include "parvac/index/am/access_method.hpp"
#include "parvac/intercept/redirects.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/memory.hpp"
#include "parvac/pg/result_set.hpp"
#include "parvac/plan/pool.hpp"

extern "C" {
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "utils/inval.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

using namespace parvac;
using namespace parvac::plan;

namespace
{

[[noreturn]] void report_missing(Oid relid)
{
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("relation with OID %u does not exist", relid));
    pg_unreachable();
}

void check_may_explain(Oid relid)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
    if (row == nullptr)
        report_missing(relid);
    const auto *form = reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
    const char *name = NameStr(form->relname);

    if (form->relkind != RELKIND_RELATION && form->relkind != RELKIND_MATVIEW &&
        form->relkind != RELKIND_TOASTVALUE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is not a relation that autovacuum processes", name),
                errdetail_relkind_not_supported(form->relkind),
                form->relkind == RELKIND_PARTITIONED_TABLE
                    ? errhint("Name one of its partitions.")
                    : errhint("Name a table or a materialized view."));
    if (!has_privs_of_role(GetUserId(), form->relowner) &&
        !has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to explain the autovacuum of \"%s\"", name),
                errhint("This needs the privileges of its owner or of pg_read_all_stats."));
    ReleaseSysCache(row);
}

// Those that a vacuum would open, without their locks.
std::span<Relation> open_indexes(Relation table)
{
    const List *oids = RelationGetIndexList(table);
    const auto indexes = pg::palloc_span<Relation>(list_length(oids));
    std::size_t count = 0;
    for (int i = 0; i < list_length(oids); i++) {
        Relation index = RelationIdGetRelation(list_nth_oid(oids, i));
        if (index != nullptr && index->rd_index->indisready)
            indexes[count++] = index;
        else if (index != nullptr)
            RelationClose(index);
    }
    return indexes.first(count);
}

bool skips_indexes(Relation table)
{
    const auto *stored = reinterpret_cast<const StdRdOptions *>(table->rd_options);
    return stored != nullptr &&
           stored->vacuum_index_cleanup == STDRD_OPTION_VACUUM_INDEX_CLEANUP_OFF;
}

// Autovacuum sees nothing that this session has SET. Returns the nest level to leave.
int set_aside_session_settings()
{
    const int level = NewGUCNestLevel();
    for (const char *name :
         {"parvac.enabled", "max_parallel_workers", "min_parallel_index_scan_size"})
        set_config_option(name, nullptr, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    return level;
}

PassPlan plan_next_autovacuum(Relation table, std::span<const Relation> indexes)
{
    using model::SerialReason;

    const bool is_heap = table->rd_tableam == GetHeapamTableAmRoutine();
    const WorkerPolicy policy = WorkerPolicy::for_autovacuum(
        table, options::effective_table_options(table), !is_heap || skips_indexes(table));
    const model::Rate rate =
        budget::CostSource::for_autovacuum(table).terms(budget::CostSettings::current()).rate;

    PassPlan plan =
        plan_pass(index::am::describe(indexes, Phase::bulk_delete, model::RunKind::autovacuum),
                  Phase::bulk_delete, policy, {std::min(rate, budget::configured_ceiling())});
    plan.cap(max_parallel_workers, "max_parallel_workers", SerialReason::no_worker_slot);
    plan.cap(slots_for_autovacuum(), "max_worker_processes", SerialReason::no_worker_slot);
    plan.cap(options::autovacuum_pool_limit(), "parvac.autovacuum_pool_size",
             SerialReason::pool_full);
    if (!options::enabled || !intercept::redirect_status().active)
        plan.cap(0, options::enabled ? "parvac.status" : "parvac.enabled", SerialReason::disabled);
    return plan;
}

const char *describe(Restriction restriction)
{
    switch (restriction) {
    case Restriction::none:
        break;
    case Restriction::small:
        return "smaller than min_parallel_index_scan_size";
    case Restriction::pending_list:
        return "GIN flushes its pending list in the autovacuum worker";
    case Restriction::opted_out:
        return "its access method does not support parallel vacuum";
    case Restriction::runs_user_code:
        return "it evaluates an expression or a predicate";
    case Restriction::phase_unsupported:
        return "its access method does not support parallel bulk delete";
    }
    return nullptr;
}

void add_indexes(const pg::ResultSet &result, const PassPlan &plan,
                 std::span<const Relation> indexes)
{
    int start_order = 0;
    const auto add = [&](int place) {
        Relation index = indexes[place];
        std::optional<double> expected_ms;
        const char *expected_from = nullptr;
        if (const auto job = std::ranges::find(plan.jobs, place, &model::Job::index);
            job != plan.jobs.end()) {
            expected_ms = model::Milliseconds(job->work).count();
            expected_from = job->measured ? "history" : "size";
        }
        const char *name = quote_qualified_identifier(
            get_namespace_name(RelationGetNamespace(index)), RelationGetRelationName(index));
        result.add(plan.workers, plan.bound_by, name_of(plan.reason), ++start_order,
                   RelationGetRelid(index), name, std::int64_t{plan.facts[place].pages} * BLCKSZ,
                   expected_ms, expected_from, describe(plan.facts[place].restriction));
    };

    // What no parallel pass takes runs in the server's order.
    if (plan.workers > 0) {
        for (const model::Job &job : plan.jobs)
            add(job.index);
    }
    for (int place = 0; place < std::ssize(indexes); place++) {
        if (plan.workers == 0 || runs_alone(plan.facts[place].restriction))
            add(place);
    }
}

} // namespace

PARVAC_SQL_FUNCTION(parvac_explain)
{
    pg::require_preloaded();
    const Oid relid = PG_GETARG_OID(0);

    // People ask while DDL is queued behind a vacuum, so this takes no lock. It reads only the
    // relcache and the sizes of files: DDL that commits meanwhile can at worst cause an error.
    AcceptInvalidationMessages();
    check_may_explain(relid);
    Relation table = RelationIdGetRelation(relid);
    if (table == nullptr)
        report_missing(relid);
    if (RELATION_IS_OTHER_TEMP(table))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot access temporary tables of other sessions"));
    if (!RelationIsPermanent(table) && RecoveryInProgress())
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot explain the autovacuum of an unlogged table during recovery"));

    const std::span<Relation> indexes = open_indexes(table);
    const int level = set_aside_session_settings();
    const PassPlan plan = plan_next_autovacuum(table, indexes);
    AtEOXact_GUC(true, level);

    const pg::ResultSet result(fcinfo);
    add_indexes(result, plan, indexes);
    if (indexes.empty()) {
        constexpr auto none = std::nullopt;
        result.add(plan.workers, plan.bound_by, name_of(plan.reason), none, none, none, none, none,
                   none, none);
    }

    std::ranges::for_each(indexes, RelationClose);
    RelationClose(table);
    return 0;
}
