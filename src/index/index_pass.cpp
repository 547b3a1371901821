#include <algorithm>
#include <utility>

#include "parvac/index/am/access_method.hpp"
#include "parvac/index/forecasting.hpp"
#include "parvac/index/index_pass.hpp"
#include "parvac/index/parallel_pass.hpp"
#include "parvac/intercept/server_state.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/progress.hpp"

extern "C" {
#include "utils/backend_progress.h"
}

namespace parvac::index
{
namespace
{

using plan::Phase;

void make_plan(Vacuum &run, std::span<plan::IndexFacts> facts)
{
    run.pass.plan =
        plan::plan_pass(facts, run.pass.phase, run.policy,
                        {run.payer.for_workers(run.payer.top_rate()), run.disk_wait().per_page()});
    run.pass.lowest_rate = run.share_for_workers();
    run.pass.gave_up_slot = false;
}

void follow_plan(Vacuum &run, const IndexVacuumInfo &info)
{
    run.worker_count().planned += run.pass.plan.workers;
    if (run.pass.plan.workers > 0) {
        ParallelPass(run, info).lead();
        // Parallel mode held back any reload, which may make the server's failsafe due.
        run.settle();
    }
}

void drop_private_dead_set(Pass &pass)
{
    if (pass.dead_words != nullptr)
        pfree(std::exchange(pass.dead_words, nullptr));
    // One that has failed is not tried again.
    if (std::exchange(pass.dead_set, std::nullopt))
        pass.dead_set_tried = false;
}

// For the indexes that are left.
void plan_again(Vacuum &run, const IndexVacuumInfo &info)
{
    Pass &pass = run.pass;
    const bool measures = pass.plan.worth_measuring;
    pfree(pass.plan.jobs.data());
    make_plan(run, pass.plan.facts);
    pass.plan.worth_measuring = measures;
    if (pass.plan.workers > 0)
        drop_private_dead_set(pass);
    follow_plan(run, info);
}

void begin_pass(Vacuum &run, Phase phase, const IndexVacuumInfo &info,
                const DeadLookup &server_lookup)
{
    run.heap_prefetch.pause();
    run.reader.pause();
    run.dead_pages.release();
    // So that the plan sees a reload, and no index is billed for the heap.
    run.settle();

    for (RunIndex &index : run.indexes)
        index.result = {};
    run.passes_begun++;
    run.pass.phase = phase;
    run.pass.server_lookup = server_lookup;
    make_plan(run, am::describe(run.relations, phase, run.kind));
    if (phase == Phase::bulk_delete) {
        run.time.index_passes++;
        run.dead_items_in_passes +=
            static_cast<std::int64_t>(pg::reported_dead_items().value_or(0));
    }
    monitor::show_new_pass();
    forecast_pass(run);

    run.explain_serial(run.pass.plan.reason);
    follow_plan(run, info);
}

void end_pass(Vacuum &run)
{
    Pass &pass = run.pass;
    if (pass.phase == Phase::bulk_delete && (run.heap_prefetch.is_on() || run.reader.is_on())) {
        run.dead_pages.collect(pass.server_lookup.state, RelationGetNumberOfBlocks(run.table),
                               pg::vacuum_memory(run.kind));
        intercept::call_at_next_delay_point();
    }
    drop_private_dead_set(pass);
    pass.plan.free();
    pass = {};
}

// The dead set is only a shortcut here: without memory for it, the server's lookup serves.
DeadLookup private_lookup(Pass &pass, model::RunKind kind)
{
    if (!std::exchange(pass.dead_set_tried, true)) {
        if (const auto layout = plan_dead_set(pass.server_lookup, kind)) {
            pass.dead_words = static_cast<model::Word *>(
                palloc_extended(layout->bytes(), MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM));
            if (pass.dead_words != nullptr)
                pass.dead_set = build_dead_set(pass.server_lookup, *layout, pass.dead_words);
        }
    }
    return pass.dead_set ? DeadLookup::in(*pass.dead_set) : pass.server_lookup;
}

IndexBulkDeleteResult *run_now(Vacuum &run, int place, IndexVacuumInfo &info)
{
    Pass &pass = run.pass;
    const RunIndex &index = run.indexes[place];
    const plan::IndexFacts &facts = pass.plan.facts[place];
    IndexCall call{place, pass.phase, facts.read_order, index.methods, pass.server_lookup};
    if (pass.phase == Phase::bulk_delete && !runs_alone(facts.restriction))
        call.dead = private_lookup(pass, run.kind);

    Effort effort;
    pass.running_since = pg::now();
    IndexBulkDeleteResult *stats = call.run(run, info, index.stats, effort);
    pass.running_since.reset();
    run.record_result(place, effort, stats);
    return stats;
}

IndexBulkDeleteResult *take_result(RunIndex &index)
{
    const ResultSlot result = std::exchange(index.result, {});
    if (!result.stats)
        return nullptr;
    IndexBulkDeleteResult *stats =
        index.stats != nullptr ? index.stats : pg::palloc_span<IndexBulkDeleteResult>(1).data();
    *stats = *result.stats;
    return stats;
}

// After each call the server reports its own count, which is behind while it collects results. So
// the row stays frozen until the next call, which is sure to come unless the failsafe is due.
void report_progress(const Vacuum &run)
{
    pg::report_indexes_processed(run.pass.finished);
    if (pg::reports_indexes_processed && run.pass.finished > run.pass.next_call &&
        !pg::FreezeHorizon::of(run.table).failsafe_is_due())
        intercept::freeze_progress();
}

void stop_clocks(Vacuum &run)
{
    const model::Time now = pg::now();
    if (const auto since = std::exchange(run.pass.serving_since, std::nullopt))
        run.time.in_indexes += now - *since;
    if (const auto since = std::exchange(run.pass.running_since, std::nullopt))
        run.record_effort(run.pass.next_call, {.elapsed = now - *since});
}

IndexBulkDeleteResult *serve(Vacuum &run, Phase phase, IndexVacuumInfo &info,
                             IndexBulkDeleteResult *stats, const DeadLookup &server_lookup)
{
    intercept::thaw_progress();
    Pass &pass = run.pass;
    const int place = pass.next_call;
    RunIndex &index = run.indexes[place];
    if (info.index != run.relations[place] || stats != index.stats ||
        (place > 0 && (phase != pass.phase || server_lookup.state != pass.server_lookup.state)))
        ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR),
                errmsg("index \"%s\" was vacuumed out of the order that parvac expects",
                       RelationGetRelationName(info.index)),
                errhint("Set \"parvac.enabled\" to off to vacuum this table."));

    pass.serving_since = pg::now();
    if (place == 0)
        begin_pass(run, phase, info, server_lookup);
    while (!index.result.filled && run.has_outgrown_plan())
        plan_again(run, info);
    index.stats = index.result.filled ? take_result(index) : run_now(run, place, info);
    stop_clocks(run);

    // The server checks for its failsafe after each call, and then makes no more.
    run.payer.check_ages();
    pass.next_call++;
    report_progress(run);
    if (pass.next_call == std::ssize(run.indexes))
        end_pass(run);
    return index.stats;
}

IndexBulkDeleteResult *bulk_delete_shim(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
                                        IndexBulkDeleteCallback callback, void *state)
{
    return serve(*Vacuum::current(), Phase::bulk_delete, *info, stats, {callback, state});
}

IndexBulkDeleteResult *cleanup_shim(IndexVacuumInfo *info, IndexBulkDeleteResult *stats)
{
    Vacuum &run = *Vacuum::current();
    const Phase phase =
        run.time.index_passes > 0 ? Phase::cleanup_after_delete : Phase::cleanup_only;
    return serve(run, phase, *info, stats, {});
}

} // namespace

// Nothing else calls these methods meanwhile: ANALYZE and concurrent builds cannot run inside
// VACUUM.
void install_shims(Vacuum &run)
{
    run.indexes = pg::palloc_span<RunIndex>(run.relations.size());
    for (std::size_t i = 0; i < run.indexes.size(); i++) {
        run.indexes[i].methods = intercept::IndexMethods::of(run.relations[i]);
        intercept::IndexMethods{bulk_delete_shim, cleanup_shim}.install_in(run.relations[i]);
    }
}

void remove_shims(Vacuum &run)
{
    stop_clocks(run);
    for (std::size_t i = 0; i < run.indexes.size(); i++)
        run.indexes[i].methods.install_in(run.relations[i]);

    // If the next call never came, the server could not end its report either.
    if (intercept::thaw_progress())
        pgstat_progress_end_command();
}

} // namespace parvac::index
