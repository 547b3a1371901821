#include <algorithm>

#include "parvac/monitor/history.hpp"
#include "parvac/monitor/history_file.hpp"
#include "parvac/monitor/tables.hpp"
#include "parvac/options/settings.hpp"

extern "C" {
#include "storage/ipc.h"
}

namespace parvac::monitor
{
namespace
{

// Room for this many indexes a run on average, and for one table with very many.
constexpr std::size_t indexes_per_run = 16;
constexpr std::size_t spare_indexes = 1024;

struct Entry {
    RunRecord run;
    std::uint64_t first_index = 0;
    std::size_t index_count = 0;
};

// The counts never wrap: the place in a ring is the count modulo its size.
struct Header {
    pg_atomic_uint64 last_run_id{};
    std::uint64_t runs_added = 0;
    std::uint64_t runs_forgotten = 0;
    std::uint64_t indexes_added = 0;
    Totals manual;
    Totals automatic;
};

LWLock *history_lock;
Header *header;
std::span<Entry> run_ring;
std::span<IndexRecord> index_ring;

void carve(pg::Carver &carver)
{
    header = carver.take_one<Header>();
    run_ring = carver.take<Entry>(options::history_size);
    index_ring = carver.take<IndexRecord>(options::history_size * indexes_per_run + spare_indexes);
}

void append(const PastRun &past)
{
    if (run_ring.empty())
        return;
    const auto indexes = past.indexes.first(std::min(past.indexes.size(), index_ring.size()));
    run_ring[header->runs_added++ % run_ring.size()] = {past.run, header->indexes_added,
                                                        indexes.size()};
    for (const IndexRecord &index : indexes)
        index_ring[header->indexes_added++ % index_ring.size()] = index;
}

std::uint64_t oldest_run()
{
    return std::max(header->runs_forgotten,
                    header->runs_added -
                        std::min<std::uint64_t>(header->runs_added, run_ring.size()));
}

// The postmaster reads only when every other process is gone, and one of them may have died with
// the lock.
template <typename Body> void reading(const Body &body)
{
    if (IsUnderPostmaster)
        pg::locked(history_lock, LW_SHARED, body);
    else
        body();
}

void save_at_shutdown(int exit_code, Datum /*argument*/)
{
    if (exit_code != 0)
        return;
    write_history_file(header->runs_added - oldest_run(),
                       static_cast<std::int64_t>(pg_atomic_read_u64(&header->last_run_id)));
}

} // namespace

const pg::SharedRegion history_region = {
    "parvac history",
    carve,
    [](LWLock *region_lock) {
        history_lock = region_lock;
        pg_atomic_init_u64(&header->last_run_id, take_history_file(append));
        on_shmem_exit(save_at_shutdown, 0);
    },
};

std::int64_t new_run_id()
{
    return static_cast<std::int64_t>(pg_atomic_add_fetch_u64(&header->last_run_id, 1));
}

void remember_run(const PastRun &past, TransactionId hindering_horizon)
{
    const RunRecord &run = past.run;
    pg::locked(history_lock, LW_EXCLUSIVE, [&] {
        append(past);
        Totals &totals = is_automatic(run.identity.kind) ? header->automatic : header->manual;
        totals.vacuums++;
        totals.failures += run.outcome == model::Outcome::failed ? 1 : 0;
        totals.workers_planned += run.workers_planned;
        totals.workers_launched += run.workers_launched;
        totals.cost += run.cost;
        totals.asleep += run.asleep;
    });
    add_to_table_totals(run, hindering_horizon);
}

void count_put_off(TableKey table)
{
    pg::locked(history_lock, LW_EXCLUSIVE, [] { header->automatic.put_off++; });
    add_put_off(table);
}

HistoryReader::HistoryReader(Detail detail) : detail_(detail)
{
    reading([&] { end_ = header->runs_added; });
}

const PastRun *HistoryReader::next()
{
    bool found = false;
    reading([&] {
        next_ = std::max(next_, oldest_run());
        found = next_ < end_;
        if (found)
            copy_next();
    });
    return found ? &past_ : nullptr;
}

void HistoryReader::copy_next()
{
    const Entry &entry = run_ring[next_++ % run_ring.size()];
    // An immediate shutdown can leave the last entry without all of its indexes.
    const std::uint64_t added_since = header->indexes_added - entry.first_index;
    const bool intact = added_since >= entry.index_count && added_since <= index_ring.size();
    const std::size_t count = intact && detail_ == Detail::runs_and_indexes ? entry.index_count : 0;

    if (count > room_.size()) {
        if (!room_.empty())
            pfree(room_.data());
        room_ = pg::palloc_span<IndexRecord>(count);
    }
    for (std::size_t i = 0; i < count; i++)
        room_[i] = index_ring[(entry.first_index + i) % index_ring.size()];
    past_ = {entry.run, room_.first(count)};
}

void forget_runs()
{
    pg::locked(history_lock, LW_EXCLUSIVE, [] { header->runs_forgotten = header->runs_added; });
}

Totals totals_of(bool autovacuum)
{
    Totals totals;
    pg::locked(history_lock, LW_SHARED,
               [&] { totals = autovacuum ? header->automatic : header->manual; });
    return totals;
}

} // namespace parvac::monitor
