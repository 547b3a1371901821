#include <algorithm>
#include <utility>

#include <sys/resource.h>

#include "parvac/intercept/metering.hpp"
#include "parvac/intercept/server_state.hpp"
#include "parvac/io/read_ahead.hpp"

extern "C" {
#include "access/visibilitymap.h"
#include "pgstat.h"
}

namespace parvac::io
{
namespace
{

using pg::HeapPass;
using pg::HeapPosition;

// How far beyond the leader its next pages are looked for.
constexpr std::uint64_t horizon = 32768;

// A ring gets an eighth of the shared buffers at most, and a reader's must outlast its queue.
constexpr int least_shared_buffers = 8 * 2 * ReadQueue::length;

} // namespace

bool CoreWatch::core_is_shared()
{
    if (pages_left_-- > 0)
        return false;
    pages_left_ = pages_per_look;

    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const std::optional<long> before = std::exchange(preemptions_, usage.ru_nivcsw);
    return before && usage.ru_nivcsw - *before > most_preemptions;
}

bool ReadAhead::is_possible()
{
    // With pages for free, the leader would come to no delay point.
    return !pg::vacuum_reads_ahead && VacuumCostPageHit > 0 && VacuumCostPageMiss > 0 &&
           NBuffers >= least_shared_buffers;
}

void ReadAhead::begin(Relation table, int ring_size, const DeadPages &dead_pages)
{
    table_ = table;
    ring_size_ = ring_size;
    dead_pages_ = &dead_pages;
    queue_ = &ReadQueue::of(pg::backend_number());
}

void ReadAhead::advance(bool is_wanted)
{
    const HeapPosition position = is_on() ? HeapPosition::current() : HeapPosition{};
    if (position.pass != pass_)
        begin_pass(position.pass);
    if (pass_ == HeapPass::none)
        return;

    if (reader_ == nullptr) {
        if (is_wanted && pgBufferUsage.shared_blks_read >= next_try_)
            try_to_start(position);
    } else if (!is_wanted || queue_->reader_has_left() || watch_.core_is_shared()) {
        stop();
    } else {
        queue_->pass(position.block);
        fill_queue(position);
        charge_loads();
    }
}

void ReadAhead::begin_pass(HeapPass pass)
{
    stop();
    if (BufferIsValid(map_buffer_))
        ReleaseBuffer(std::exchange(map_buffer_, InvalidBuffer));
    pass_ = pass;
    misses_needed_ = pages_worth_a_reader;
    next_try_ = pgBufferUsage.shared_blks_read + misses_needed_;
}

void ReadAhead::try_to_start(const HeapPosition &position)
{
    misses_needed_ *= 2;
    next_try_ = pgBufferUsage.shared_blks_read + misses_needed_;
    if (position.end - position.block < pages_worth_a_reader)
        return;

    const std::optional<ReadQueue::Ticket> ticket = queue_->open();
    if (!ticket)
        return;
    next_ = 0;
    fill_queue(position);
    if (queue_->is_full())
        reader_ = launch_reader(table_, ring_size_, *ticket);
    if (reader_ == nullptr) {
        queue_->close();
        return;
    }
    charged_ = {};
    watch_ = {};
    intercept::charge_every_page(true);
}

// With the pages that the leader is sure to visit.
void ReadAhead::fill_queue(const HeapPosition &position)
{
    const std::uint64_t end = std::min<std::uint64_t>(position.end, position.block + horizon);
    for (next_ = std::max(next_, position.block + 1); next_ < end && !queue_->is_full(); next_++) {
        if (pass_ == HeapPass::scan ? !VM_ALL_VISIBLE(table_, next_, &map_buffer_)
                                    : dead_pages_->contains(next_))
            queue_->push(next_);
    }
}

void ReadAhead::stop()
{
    if (reader_ == nullptr)
        return;
    dismiss_reader();
    (void)WaitForBackgroundWorkerShutdown(reader_);
    pfree(std::exchange(reader_, nullptr));

    charge_loads();
    InstrAccumParallelQuery(&queue_->buffer_usage, &queue_->wal_usage);
    intercept::add_io_time(queue_->io_time);
    if (charged_.misses > 4 * int64{pages_worth_a_reader})
        misses_needed_ = pages_worth_a_reader;
    next_try_ = pgBufferUsage.shared_blks_read + misses_needed_;
    elog(DEBUG1, "parvac's reader read " INT64_FORMAT " pages for the heap %s", charged_.misses,
         pass_ == HeapPass::scan ? "scan" : "vacuum");
}

void ReadAhead::dismiss_reader()
{
    if (reader_ == nullptr)
        return;
    queue_->close();
    intercept::charge_every_page(false);
}

// As if the leader had loaded them. The reader has no database to count them in.
void ReadAhead::charge_loads()
{
    const ReadQueue::Loads loads = queue_->loads();
    for (; charged_.hits < loads.hits; charged_.hits++) {
        intercept::add_to_balance(VacuumCostPageHit);
        pgstat_count_buffer_read(table_);
        pgstat_count_buffer_hit(table_);
    }
    for (; charged_.misses < loads.misses; charged_.misses++) {
        intercept::add_to_balance(VacuumCostPageMiss);
        pgstat_count_buffer_read(table_);
    }
}

} // namespace parvac::io
