#include <algorithm>

#include "parvac/index/am/access_method.hpp"
#include "parvac/index/forecasting.hpp"
#include "parvac/index/vacuum.hpp"
#include "parvac/intercept/server_state.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/forecast_inputs.hpp"

extern "C" {
#include "access/visibilitymap.h"
#include "pgstat.h"
}

namespace parvac::index
{
namespace
{

using model::PageCount;
using plan::Phase;

// In pages: of the visibility map from the start of each stretch, and of an index.
constexpr PageCount heap_sample = 128;
constexpr PageCount index_sample = 32;

// The scan reads through a run of skippable pages that is shorter than this.
constexpr PageCount least_skipped_run = 32;

// Bounds the time of one reading, where nearly all pages are skipped.
constexpr PageCount longest_count = 256 * 1024;

void survey_heap(const Vacuum &run, const VacuumParams &params, model::Survey &survey)
{
    const bool reads_all = (params.options & VACOPT_DISABLE_PAGE_SKIPPING) != 0;
    const bool freezes =
        reads_all || pg::FreezeHorizon::of(run.table).needs_aggressive_scan(params);
    const int settled = freezes ? VISIBILITYMAP_ALL_FROZEN : VISIBILITYMAP_ALL_VISIBLE;

    survey.read = survey.changed = model::PageMap(run.heap_pages);
    const PageCount length = survey.read.stretch_length();
    const std::int64_t touched = pg::pages_touched();
    pg::BufferSample buffers(run.table);
    Buffer map = InvalidBuffer;
    PageCount gap = 0;
    for (PageCount start = 0; start < run.heap_pages; start += length) {
        CHECK_FOR_INTERRUPTS();
        const PageCount end = std::min<PageCount>(start + length, run.heap_pages);
        const PageCount sampled = std::min(end - start, heap_sample);
        PageCount changed = 0;
        PageCount read = 0;
        for (BlockNumber block = start; block < start + sampled; block++) {
            if ((visibilitymap_get_status(run.table, block, &map) & settled) != 0) {
                gap++;
                continue;
            }
            if (changed++ == 0)
                buffers.add(block);
            read += 1 + (gap < least_skipped_run ? gap : 0);
            gap = 0;
        }
        const double scale = static_cast<double>(end - start) / static_cast<double>(sampled);
        survey.changed.spread(start, end, scale * static_cast<double>(changed));
        survey.read.spread(start, end, scale * static_cast<double>(reads_all ? sampled : read));
    }
    if (BufferIsValid(map))
        ReleaseBuffer(map);
    intercept::refund_hits(pg::pages_touched() - touched, RelationUsesLocalBuffers(run.table));
    survey.buffered = buffers.shares();
}

model::Buffered sample_buffers(Relation index, BlockNumber pages)
{
    // From the middle of each part, since the metapage is no sample of the rest.
    pg::BufferSample buffers(index);
    const PageCount step = pages / index_sample + 1;
    for (PageCount block = step / 2; block < pages; block += step)
        buffers.add(block);
    return buffers.shares();
}

bool is_read(const plan::IndexFacts &facts)
{
    return facts.read_order != io::ReadOrder::none;
}

std::span<model::IndexWork> survey_indexes(const Vacuum &run)
{
    const auto indexes = pg::palloc_span<model::IndexWork>(run.relations.size());
    const auto pass = am::describe(run.relations, Phase::bulk_delete, run.kind);
    const auto cleanup = am::describe(run.relations, Phase::cleanup_after_delete, run.kind);
    const double rows = run.table->rd_rel->reltuples;
    for (std::size_t i = 0; i < indexes.size(); i++) {
        model::IndexWork &work = indexes[i];
        work.pages = pass[i].pages;
        work.buffered = sample_buffers(run.relations[i], pass[i].pages);
        work.read_by_pass = is_read(pass[i]);
        work.read_by_cleanup = is_read(cleanup[i]);
        if (const double entries = run.relations[i]->rd_rel->reltuples; rows > 0 && entries > 0)
            work.entries_per_row = entries / rows;
    }
    return indexes;
}

// The server counts dead items, but not their pages, and the items may lie close together, as the
// chunks of a TOAST value do. The scan marks most of the other pages as all-visible.
double count_unsettled(Relation table, PageCount from, PageCount to)
{
    if (to > from + longest_count || !INTERRUPTS_CAN_BE_PROCESSED())
        return model::infinity;
    const std::int64_t touched = pg::pages_touched();
    Buffer map = InvalidBuffer;
    double count = 0;
    for (PageCount block = from; block < to; block++)
        count += VM_ALL_VISIBLE(table, block, &map) ? 0 : 1;
    if (BufferIsValid(map))
        ReleaseBuffer(map);
    intercept::refund_hits(pg::pages_touched() - touched, RelationUsesLocalBuffers(table));
    return count;
}

void show(Vacuum &run, const model::Progress &progress)
{
    const budget::Spend spend = run.payer.total_spend();
    model::Reading reading;
    reading.progress = progress;
    reading.left_unsettled =
        count_unsettled(run.table, run.forecaster->scanned(), progress.scanned);
    reading.elapsed = pg::now() - run.started_at;
    reading.spent = static_cast<model::Cost>(spend.cost);
    reading.asleep = spend.asleep;
    reading.fair_rate = budget::Tab::of(run.leader).fair_rate();
    reading.ring_pages = run.ring.size() > 0 ? run.ring.in_use() : NBuffers;
    reading.failsafe = run.payer.failsafe_fired();
    monitor::show_forecast(run.forecaster->update(reading));
}

} // namespace

void begin_forecast(Vacuum &run, const VacuumParams &params)
{
    if (!pgstat_track_activities)
        return;

    model::Survey survey;
    survey.prices = {static_cast<double>(VacuumCostPageHit),
                     static_cast<double>(VacuumCostPageMiss),
                     static_cast<double>(VacuumCostPageDirty)};
    survey_heap(run, params, survey);
    if (run.counts_at_start)
        survey.dead_rows = static_cast<double>(run.counts_at_start->dead);
    // An index that the server leaves alone may even have lost its file.
    if (params.index_cleanup != VACOPTVALUE_DISABLED && !run.payer.failsafe_fired())
        survey.indexes = survey_indexes(run);
    survey.may_bypass_indexes = params.index_cleanup != VACOPTVALUE_ENABLED;

    run.forecaster.emplace(survey);
    show(run, {});
}

void update_forecast(Vacuum &run)
{
    if (const auto progress = run.forecaster ? pg::vacuum_progress() : std::nullopt)
        show(run, *progress);
}

void forecast_pass(Vacuum &run)
{
    if (!run.forecaster)
        return;
    const bool survey_is_old = pg::now() - run.started_at > budget::tick_interval;
    const std::span<model::IndexWork> indexes = run.forecaster->indexes();
    for (std::size_t i = 0; i < indexes.size(); i++) {
        const plan::IndexFacts &facts = run.pass.plan.facts[i];
        indexes[i].pages = facts.pages;
        if (run.pass.phase != Phase::bulk_delete)
            indexes[i].read_by_cleanup = is_read(facts);
        if (survey_is_old)
            indexes[i].buffered = sample_buffers(run.relations[i], facts.pages);
    }
    update_forecast(run);
}

} // namespace parvac::index
