#include <algorithm>
#include <utility>

#include <sys/resource.h>

#include "parvac/budget/delay_loop.hpp"
#include "parvac/pg/dead_items.hpp"
#include "parvac/pg/heap_pages.hpp"
#include "parvac/index/read_ahead.hpp"
#include "parvac/io/reader.hpp"

extern "C" {
#include "access/visibilitymap.h"
#include "pgstat.h"
}

namespace parvac::vacuum
{
namespace
{

using model::Word;
using pg::HeapPass;
using pg::HeapPosition;

constexpr unsigned word_bits = model::DeadSet::word_bits;

// How far beyond the leader its next pages are looked for.
constexpr std::uint64_t horizon = 32768;

// A ring gets an eighth of the shared buffers at most, and a reader's must outlast its queue.
constexpr int least_shared_buffers = 8 * 2 * ReadQueue::length;

// The pages of one pass over the heap that the leader is sure to visit.
class ComingPages
{
public:
    // False without the memory for it.
    bool prepare(const HeapPosition &position, void *dead_store);
    void fill(ReadQueue &queue, Relation table, const HeapPosition &position);
    void release() const;

private:
    BlockNumber next_ = 0;
    Buffer map_buffer_ = InvalidBuffer;
    Word *dead_pages_ = nullptr; // a bit for each page, in the second pass
};

bool ComingPages::prepare(const HeapPosition &position, void *dead_store)
{
    next_ = 0;
    if (position.pass == HeapPass::scan || dead_pages_ != nullptr)
        return true;

    const std::size_t bytes = (position.end / word_bits + 1) * sizeof(Word);
    if (dead_store == nullptr || bytes > std::size_t{1024} * pg::vacuum_work_mem())
        return false;
    dead_pages_ = static_cast<Word *>(palloc_extended(bytes, MCXT_ALLOC_ZERO | MCXT_ALLOC_NO_OOM));
    if (dead_pages_ == nullptr)
        return false;
    pg::for_each_dead_page(dead_store, [&](BlockNumber block, auto /*offsets*/) {
        if (block < position.end)
            dead_pages_[block / word_bits] |= Word{1} << (block % word_bits);
    });
    return true;
}

void ComingPages::fill(ReadQueue &queue, Relation table, const HeapPosition &position)
{
    const std::uint64_t end = std::min<std::uint64_t>(position.end, position.block + horizon);
    for (next_ = std::max(next_, position.block + 1); next_ < end && !queue.is_full(); next_++) {
        if (position.pass == HeapPass::scan
                ? !VM_ALL_VISIBLE(table, next_, &map_buffer_)
                : (dead_pages_[next_ / word_bits] >> (next_ % word_bits) & 1) != 0)
            queue.push(next_);
    }
}

void ComingPages::release() const
{
    if (BufferIsValid(map_buffer_))
        ReleaseBuffer(map_buffer_);
    if (dead_pages_ != nullptr)
        pfree(dead_pages_);
}

// With no core free, the reader takes the leader's each time that it wakes, and only adds work.
class CoreWatch
{
public:
    // To be asked once a page.
    bool core_is_shared();

private:
    // On a shared core there are two or three for each queue of pages.
    static constexpr int pages_per_look = 32 * ReadQueue::length;
    static constexpr long most_preemptions = 40;

    int pages_left_ = 0;
    std::optional<long> preemptions_;
};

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

class ReadAhead
{
public:
    ReadAhead(const RunState &run, BufferAccessStrategy ring)
        : run_(&run), ring_(ring), queue_(&ReadQueue::of(pg::backend_number()))
    {
    }

    void step();
    void pause(void *dead_store);
    void dismiss_reader();

private:
    void begin_pass(HeapPass pass);
    void try_to_start(const HeapPosition &position);
    void stop();
    void charge_loads();

    const RunState *run_;
    BufferAccessStrategy ring_;
    ReadQueue *queue_;
    void *dead_store_ = nullptr;

    HeapPass pass_ = HeapPass::none;
    ComingPages pages_;
    // Only pages that the leader has had to read show that there is work for a reader. Each try
    // that comes to little doubles the number needed, since what was in the way may still be.
    int64 misses_needed_ = 0;
    int64 next_try_ = 0;

    BackgroundWorkerHandle *reader_ = nullptr;
    ReadQueue::Loads charged_;
    CoreWatch watch_;
};

void ReadAhead::step()
{
    const HeapPosition position = HeapPosition::current();
    if (position.pass != pass_)
        begin_pass(position.pass);
    if (pass_ == HeapPass::none)
        return;

    // Under a limit the leader has time to spare.
    const bool throttled = budget::top_rate().is_limited();
    if (reader_ == nullptr) {
        if (!throttled && pgBufferUsage.shared_blks_read >= next_try_)
            try_to_start(position);
    } else if (throttled || queue_->reader_has_left() || watch_.core_is_shared()) {
        stop();
    } else {
        queue_->pass(position.block);
        pages_.fill(*queue_, run_->table, position);
        charge_loads();
    }
}

void ReadAhead::pause(void *dead_store)
{
    begin_pass(HeapPass::none);
    dead_store_ = dead_store;
}

void ReadAhead::begin_pass(HeapPass pass)
{
    stop();
    std::exchange(pages_, {}).release();
    pass_ = pass;
    misses_needed_ = pages_worth_a_reader;
    next_try_ = pgBufferUsage.shared_blks_read + misses_needed_;
}

void ReadAhead::try_to_start(const HeapPosition &position)
{
    misses_needed_ *= 2;
    next_try_ = pgBufferUsage.shared_blks_read + misses_needed_;
    if (position.end - position.block < pages_worth_a_reader ||
        !has_several_large(run_->relations) || !pages_.prepare(position, dead_store_))
        return;

    const std::optional<ReadQueue::Ticket> ticket = queue_->open();
    if (!ticket)
        return;
    pages_.fill(*queue_, run_->table, position);
    if (queue_->is_full())
        reader_ = launch_reader(run_->table, ring_, *ticket);
    if (reader_ == nullptr) {
        queue_->close();
        return;
    }
    charged_ = {};
    watch_ = {};
    budget::charge_every_page(true);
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
    queue_->io_time.add_to_process();
    if (charged_.misses > 4 * int64{pages_worth_a_reader})
        misses_needed_ = pages_worth_a_reader;
    next_try_ = pgBufferUsage.shared_blks_read + misses_needed_;
    elog(DEBUG1, "parvac's reader read " INT64_FORMAT " pages for the heap %s", charged_.misses,
         pass_ == HeapPass::scan ? "scan" : "vacuum");
}

// Waiting here could hang after an error, for I/O that this process has yet to give up.
void ReadAhead::dismiss_reader()
{
    queue_->close();
    budget::charge_every_page(false);
}

// As if the leader had loaded them. The reader has no database to count them in.
void ReadAhead::charge_loads()
{
    const ReadQueue::Loads loads = queue_->loads();
    for (; charged_.hits < loads.hits; charged_.hits++) {
        VacuumCostBalance += VacuumCostPageHit;
        pgstat_count_buffer_read(run_->table);
        pgstat_count_buffer_hit(run_->table);
    }
    for (; charged_.misses < loads.misses; charged_.misses++) {
        VacuumCostBalance += VacuumCostPageMiss;
        pgstat_count_buffer_read(run_->table);
    }
}

std::optional<ReadAhead> current;

} // namespace

void begin_read_ahead(const RunState &run, BufferAccessStrategy ring)
{
    // With pages for free, the leader would come to no delay point.
    if (!pg::vacuum_reads_ahead && !run.policy.autovacuum &&
        run.policy.veto == model::SerialReason::none && max_parallel_maintenance_workers > 0 &&
        VacuumCostPageHit > 0 && VacuumCostPageMiss > 0 && NBuffers >= least_shared_buffers)
        current.emplace(run, ring);
}

void read_ahead()
{
    if (current && INTERRUPTS_CAN_BE_PROCESSED())
        current->step();
}

void pause_read_ahead(void *dead_store)
{
    if (current)
        current->pause(dead_store);
}

void end_read_ahead()
{
    if (current)
        current->dismiss_reader();
    current.reset();
}

} // namespace parvac::vacuum
