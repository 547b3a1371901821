// parvac.explain: the plan for the first bulk delete of a table's next autovacuum.
#include <algorithm>
#include <optional>

#include "parvac/budget/cost_settings.hpp"
#include "parvac/intercept/redirects.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/memory.hpp"
#include "parvac/pg/result_set.hpp"
#include "parvac/plan/planner.hpp"

extern "C" {
#include "access/relation.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

using namespace parvac;
using namespace parvac::vacuum;

namespace
{

[[noreturn]] void report_missing(Oid relid)
{
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("relation with OID %u does not exist", relid));
    pg_unreachable();
}

// Before the lock, so that nobody can queue for another user's table.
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

    PassPlan plan = plan_pass(indexes, Phase::bulk_delete, true, policy,
                              std::min(rate, budget::configured_ceiling()));
    plan.cap(max_parallel_workers, "max_parallel_workers", SerialReason::no_worker_slot);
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
    check_may_explain(relid);
    Relation table = try_relation_open(relid, AccessShareLock);
    if (table == nullptr)
        report_missing(relid);
    if (RELATION_IS_OTHER_TEMP(table))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot access temporary tables of other sessions"));
    if (!RelationIsPermanent(table) && RecoveryInProgress())
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot explain the autovacuum of an unlogged table during recovery"));

    int count = 0;
    Relation *indexes = nullptr;
    vac_open_indexes(table, AccessShareLock, &count, &indexes);
    const int level = set_aside_session_settings();
    const PassPlan plan = plan_next_autovacuum(table, std::span(indexes, count));
    AtEOXact_GUC(true, level);

    const pg::ResultSet result(fcinfo);
    add_indexes(result, plan, std::span(indexes, count));
    if (count == 0) {
        constexpr auto none = std::nullopt;
        result.add(plan.workers, plan.bound_by, name_of(plan.reason), none, none, none, none, none,
                   none, none);
    }

    vac_close_indexes(count, indexes, AccessShareLock);
    relation_close(table, AccessShareLock);
    return 0;
}
