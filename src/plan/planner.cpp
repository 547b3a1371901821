#include <algorithm>
#include <functional>

#include "parvac/options/settings.hpp"
#include "parvac/plan/index_timings.hpp"
#include "parvac/plan/planner.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "optimizer/paths.h"
#include "storage/bufmgr.h"
}

namespace parvac::plan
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
    if (has_failed_pass(RelationGetRelid(table)))
        return SerialReason::earlier_failure;
    return SerialReason::none;
}

model::Job describe_job(int place, const IndexFacts &facts, Phase phase,
                        const Conditions &conditions)
{
    model::Job job;
    job.index = place;
    job.large = is_large(facts.pages);
    job.shareable = facts.restriction == Restriction::none;
    if (facts.outlook == Outlook::no_work) {
        job.measured = true;
        return job;
    }

    job.work = facts.work_per_page * facts.pages;
    job.cost = model::Cost{1} * facts.pages * VacuumCostPageMiss;
    const auto last = job.large && facts.outlook == Outlook::as_last_time
                          ? last_timing(facts.indexrelid, phase)
                          : std::nullopt;
    if (last) {
        const double growth = std::max<double>(facts.pages, 1) / std::max<double>(last->pages, 1);
        job.work = std::chrono::duration_cast<model::Duration>(last->work * growth);
        job.cost = last->cost * growth;
        job.measured = true;
    }

    // Neither a size nor a timing from a warmer day knows of today's disk.
    if (facts.read_order != io::ReadOrder::none)
        job.work = std::max(job.work, conditions.wait_per_page * facts.pages);
    return job;
}

void choose_workers(PassPlan &plan, const WorkerPolicy &policy, model::Rate rate)
{
    const int setting = *policy.setting;
    const char *setting_name = policy.setting_name;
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

int count_large(std::span<const Relation> indexes)
{
    return static_cast<int>(std::ranges::count_if(
        indexes, [](Relation index) { return is_large(RelationGetNumberOfBlocks(index)); }));
}

WorkerPolicy WorkerPolicy::for_autovacuum(Relation table, const options::TableOptions &options,
                                          bool skips_indexes)
{
    WorkerPolicy policy;
    policy.setting = &options::autovacuum_max_parallel_workers;
    policy.setting_name = "parvac.autovacuum_max_parallel_workers";
    if (options.autovacuum_parallel_workers >= 0)
        policy.requested = options.autovacuum_parallel_workers;
    policy.veto = veto_for(table, policy.requested == 0 || skips_indexes);
    return policy;
}

// The server has turned PARALLEL 0 into -1, and no PARALLEL option into 0.
WorkerPolicy WorkerPolicy::for_manual_vacuum(Relation table, const VacuumParams &params)
{
    WorkerPolicy policy;
    policy.setting = &max_parallel_maintenance_workers;
    policy.setting_name = "max_parallel_maintenance_workers";
    if (params.nworkers > 0)
        policy.requested = params.nworkers;
    policy.veto =
        veto_for(table, params.nworkers < 0 || params.index_cleanup == VACOPTVALUE_DISABLED);
    return policy;
}

int WorkerPolicy::most_workers(std::span<const Relation> indexes) const
{
    if (veto != SerialReason::none)
        return 0;
    return std::clamp(count_large(indexes) - 1, 0,
                      std::min(*setting, requested.value_or(*setting)));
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

PassPlan plan_pass(std::span<IndexFacts> facts, Phase phase, const WorkerPolicy &policy,
                   const Conditions &conditions)
{
    PassPlan plan;
    plan.facts = facts;
    plan.jobs = pg::palloc_span<model::Job>(facts.size());

    std::size_t job_count = 0;
    for (int i = 0; i < std::ssize(facts); i++) {
        if (!runs_alone(facts[i].restriction) && !facts[i].is_done)
            plan.jobs[job_count++] = describe_job(i, facts[i], phase, conditions);
    }
    plan.jobs = plan.jobs.first(job_count);
    plan.worth_measuring = std::ranges::count_if(plan.jobs, &model::Job::large) > 1;

    model::sort_longest_first(plan.jobs);
    choose_workers(plan, policy, conditions.rate);

    const auto shareable =
        std::partition(plan.jobs.begin(), plan.jobs.end(), std::not_fn(&model::Job::shareable));
    model::sort_longest_first({plan.jobs.begin(), shareable});
    model::sort_longest_first({shareable, plan.jobs.end()});
    return plan;
}

} // namespace parvac::plan
