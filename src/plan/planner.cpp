#include <algorithm>
#include <functional>

#include "parvac/options/settings.hpp"
#include "parvac/plan/index_timings.hpp"
#include "parvac/plan/planner.hpp"

extern "C" {
#include "access/amapi.h"
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/catalog.h"
#include "catalog/pg_am.h"
#include "optimizer/paths.h"
#include "storage/bufmgr.h"
}

namespace parvac::vacuum
{
namespace
{

using model::SerialReason;

SerialReason veto_for(Relation table, bool disabled)
{
    if (RelationUsesLocalBuffers(table))
        return SerialReason::temporary_table;
    if (disabled || IsCatalogRelation(table))
        return SerialReason::disabled;
    if (has_failure_note(RelationGetRelid(table)))
        return SerialReason::earlier_failure;
    return SerialReason::none;
}

bool supports(Relation index, Phase phase)
{
    int needed = VACUUM_OPTION_PARALLEL_CLEANUP;
    if (phase == Phase::bulk_delete)
        needed = VACUUM_OPTION_PARALLEL_BULKDEL;
    else if (phase == Phase::cleanup_only)
        needed |= VACUUM_OPTION_PARALLEL_COND_CLEANUP;
    return (index->rd_indam->amparallelvacuumoptions & needed) != 0;
}

// Not from the relcache, which simplifies them, and so would run their owner's functions here.
bool has_expression_or_predicate(Relation index)
{
    return !heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, nullptr) ||
           !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, nullptr);
}

Restriction restriction_of(Relation index, BlockNumber pages, Phase phase, bool first_pass,
                           bool autovacuum)
{
    const Oid method = index->rd_rel->relam;
    if (index->rd_indam->amparallelvacuumoptions == VACUUM_OPTION_NO_PARALLEL)
        return Restriction::opted_out;
    if (!supports(index, phase))
        return Restriction::phase_unsupported;
    // BRIN's cleanup summarizes rows, and users' functions need not be parallel safe.
    if (method == BRIN_AM_OID && has_expression_or_predicate(index))
        return Restriction::runs_user_code;
    if (!is_large(pages))
        return Restriction::small;
    // GIN's first call flushes its pending list, and only in an autovacuum worker does it stop
    // chasing new entries.
    if (method == GIN_AM_OID && first_pass && autovacuum)
        return Restriction::pending_list;
    return Restriction::none;
}

// Only the proportions matter, for the order of the first run.
model::Duration guess_work(Relation index, BlockNumber pages, Phase phase)
{
    using std::chrono::microseconds;
    if (phase != Phase::bulk_delete)
        return microseconds(2) * pages;
    // GIN's compressed pages hold several times as many TIDs.
    return microseconds(index->rd_rel->relam == GIN_AM_OID ? 30 : 10) * pages;
}

model::Job describe_job(int place, Relation index, const IndexFacts &facts, Phase phase)
{
    model::Job job;
    job.index = place;
    job.large = is_large(facts.pages);
    job.shareable = facts.restriction == Restriction::none;
    job.work = guess_work(index, facts.pages, phase);

    // This is a whole scan or next to nothing, and the last one does not tell which.
    if (job.large && phase == Phase::cleanup_only && index->rd_rel->relam == BTREE_AM_OID) {
        job.measured = !_bt_vacuum_needs_cleanup(index);
        if (job.measured)
            job.work = {};
        return job;
    }

    const auto last = job.large ? last_measurement(RelationGetRelid(index), phase) : std::nullopt;
    if (last) {
        const double growth = std::max<double>(facts.pages, 1) / std::max<double>(last->pages, 1);
        job.work = std::chrono::duration_cast<model::Duration>(last->work * growth);
        job.cost = last->cost * growth;
        job.measured = true;
    }
    return job;
}

void choose_workers(PassPlan &plan, const WorkerPolicy &policy, model::Rate rate)
{
    const int setting = policy.autovacuum ? options::autovacuum_max_parallel_workers
                                          : max_parallel_maintenance_workers;
    const char *setting_name = policy.autovacuum ? "parvac.autovacuum_max_parallel_workers"
                                                 : "max_parallel_maintenance_workers";
    if (policy.veto != SerialReason::none || setting == 0) {
        plan.reason = policy.veto != SerialReason::none ? policy.veto : SerialReason::disabled;
        if (policy.requested == 0)
            plan.bound_by = "autovacuum_parallel_workers";
        else
            plan.bound_by = policy.veto != SerialReason::none ? "table" : setting_name;
        return;
    }

    plan.workers = model::max_useful_workers(plan.jobs);
    plan.bound_by = "indexes";
    if (plan.workers == 0) {
        plan.reason = SerialReason::too_little_work;
        return;
    }

    if (policy.requested) {
        plan.cap(*policy.requested, "autovacuum_parallel_workers", SerialReason::disabled);
        plan.cap(setting, setting_name, SerialReason::disabled);
        return;
    }

    plan.cap(setting, setting_name, SerialReason::disabled);
    const auto scratch = pg::palloc_span<model::Duration>(plan.workers + 1);
    const model::WorkerAdvice advice = model::advise_workers(plan.jobs, rate, scratch);
    pfree(scratch.data());
    if (advice.budget_bound)
        plan.cap(advice.workers, "budget", SerialReason::budget);
    else
        plan.cap(advice.workers, "work", SerialReason::too_little_work);
}

} // namespace

bool is_large(BlockNumber pages)
{
    return pages >= static_cast<BlockNumber>(min_parallel_index_scan_size);
}

bool has_several_large(std::span<const Relation> indexes)
{
    return std::ranges::count_if(indexes, [](Relation index) {
               return is_large(RelationGetNumberOfBlocks(index));
           }) > 1;
}

WorkerPolicy WorkerPolicy::for_autovacuum(Relation table, const options::TableOptions &options,
                                          bool skips_indexes)
{
    WorkerPolicy policy;
    policy.autovacuum = true;
    if (options.autovacuum_parallel_workers >= 0)
        policy.requested = options.autovacuum_parallel_workers;
    policy.veto = veto_for(table, policy.requested == 0 || skips_indexes);
    return policy;
}

// The server has turned PARALLEL 0 into -1, and no PARALLEL option into 0.
WorkerPolicy WorkerPolicy::for_manual_vacuum(Relation table, const VacuumParams &params)
{
    WorkerPolicy policy;
    if (params.nworkers > 0)
        policy.requested = params.nworkers;
    policy.veto =
        veto_for(table, params.nworkers < 0 || params.index_cleanup == VACOPTVALUE_DISABLED);
    return policy;
}

void PassPlan::cap(int limit, const char *name, SerialReason reason_if_none)
{
    if (workers <= limit)
        return;
    workers = limit;
    bound_by = name;
    if (workers == 0)
        reason = reason_if_none;
}

void PassPlan::free() const
{
    pfree(facts.data());
    pfree(jobs.data());
}

PassPlan plan_pass(std::span<const Relation> indexes, Phase phase, bool first_pass,
                   const WorkerPolicy &policy, model::Rate rate)
{
    PassPlan plan;
    plan.facts = pg::palloc_span<IndexFacts>(indexes.size());
    plan.jobs = pg::palloc_span<model::Job>(indexes.size());

    std::size_t job_count = 0;
    for (int i = 0; i < std::ssize(indexes); i++) {
        IndexFacts &facts = plan.facts[i];
        facts.pages = RelationGetNumberOfBlocks(indexes[i]);
        facts.restriction =
            restriction_of(indexes[i], facts.pages, phase, first_pass, policy.autovacuum);
        if (!runs_alone(facts.restriction))
            plan.jobs[job_count++] = describe_job(i, indexes[i], facts, phase);
    }
    plan.jobs = plan.jobs.first(job_count);
    plan.worth_measuring = std::ranges::count_if(plan.jobs, &model::Job::large) > 1;

    model::sort_longest_first(plan.jobs);
    choose_workers(plan, policy, rate);

    const auto shareable =
        std::partition(plan.jobs.begin(), plan.jobs.end(), std::not_fn(&model::Job::shareable));
    model::sort_longest_first({plan.jobs.begin(), shareable});
    model::sort_longest_first({shareable, plan.jobs.end()});
    return plan;
}

} // namespace parvac::vacuum
