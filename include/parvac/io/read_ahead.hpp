// The server goes over the heap in one process, which spends much of that time reading pages and
// writing them out. Where the index pass could have a worker, a reader does that part meanwhile.
//
// The leader tells it the pages, and keeps out of its way, at the delay point before each page.
// Autovacuum resets the cost limit that brings it there, so only manual vacuums have a reader.
#pragma once

#include <optional>

#include "parvac/io/dead_pages.hpp"
#include "parvac/io/reader.hpp"
#include "parvac/pg/progress.hpp"

namespace parvac::io
{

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

class ReadAhead
{
public:
    [[nodiscard]] static bool is_possible();

    // For a manual vacuum that may have a worker, if possible. Without this call, the others do
    // nothing.
    void begin(Relation table, int ring_size, const DeadPages &dead_pages);

    [[nodiscard]] bool is_on() const { return table_ != nullptr; }

    // To be called at each delay point that has no buffer locked, before its cost is paid.
    void advance(bool is_wanted);

    // Waits for the reader to go, and so to free its worker slot and its lock.
    //
    // That lock would keep the table from being truncated. But a truncation always follows the
    // indexes' cleanup: a vacuum without one has no reader, or has hit the failsafe and does not
    // truncate.
    void pause() { begin_pass(pg::HeapPass::none); }

    // Sends the reader away. Waiting here could hang after an error, for I/O that this process has
    // yet to give up. Raises no error.
    void dismiss_reader();

private:
    void begin_pass(pg::HeapPass pass);
    void try_to_start(const pg::HeapPosition &position);
    void fill_queue(const pg::HeapPosition &position);
    void stop();
    void charge_loads();

    Relation table_ = nullptr;
    int ring_size_ = 0;
    const DeadPages *dead_pages_ = nullptr;
    ReadQueue *queue_ = nullptr;

    pg::HeapPass pass_ = pg::HeapPass::none;
    BlockNumber next_ = 0;
    Buffer map_buffer_ = InvalidBuffer;
    // Only pages that the leader has had to read show that there is work for a reader. Each try
    // that comes to little doubles the number needed, since what was in the way may still be.
    int64 misses_needed_ = 0;
    int64 next_try_ = 0;

    BackgroundWorkerHandle *reader_ = nullptr;
    ReadQueue::Loads charged_;
    CoreWatch watch_;
};

} // namespace parvac::io
