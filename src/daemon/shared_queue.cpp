#include <algorithm>
#include <functional>
#include <utility>

#include "parvac/daemon/shared_queue.hpp"
#include "parvac/pg/autovacuum.hpp"

extern "C" {
#include "utils/resowner.h"
#include "utils/timestamp.h"
}

namespace parvac::daemon
{
namespace
{

struct Header {
    Conditions conditions;
    dsm_handle segment = DSM_HANDLE_INVALID;
    std::size_t row_count = 0;
    std::size_t mark_count = 0;
    std::size_t temporary_table_count = 0;
};

struct MarkEntry {
    std::pair<Oid, Oid> table; // database and relid
    TableMarks marks;
};

struct Ranked {
    model::Urgency urgency;
    const QueueRow *row = nullptr;
};

LWLock *queue_lock;
Header *header;
std::span<QueueRow> row_space;
std::span<MarkEntry> mark_space; // by table
std::span<monitor::TemporaryTable> temporary_table_space;

// In the supervisor.
dsm_segment *own_segment;

// Null if it is refused.
dsm_segment *create_segment(std::size_t size)
{
    // To free what a failed attempt leaves behind.
    ResourceOwner owner = ResourceOwnerCreate(nullptr, "parvac queue");
    ResourceOwner previous = std::exchange(CurrentResourceOwner, owner);
    MemoryContext context = CurrentMemoryContext;
    dsm_segment *segment = nullptr;
    pg::try_catch(
        [&] {
            segment = dsm_create(size, 0);
            dsm_pin_mapping(segment);
        },
        [&] {
            MemoryContextSwitchTo(context);
            FlushErrorState();
        });
    for (const auto phase :
         {RESOURCE_RELEASE_BEFORE_LOCKS, RESOURCE_RELEASE_LOCKS, RESOURCE_RELEASE_AFTER_LOCKS})
        ResourceOwnerRelease(owner, phase, false, true);
    CurrentResourceOwner = previous;
    ResourceOwnerDelete(owner);
    return segment;
}

void replace_segment(dsm_segment *segment)
{
    if (dsm_segment *old = std::exchange(own_segment, segment))
        dsm_detach(old);
}

// The most urgent first, if it matters which are left out.
std::span<const Ranked> rank(std::span<const QueueRow> rows, const Conditions &conditions)
{
    const bool all_fit = rows.size() <= row_space.size();
    const model::Ids next = pg::next_ids();
    const TimestampTz now = GetCurrentTimestamp();
    const std::span<Ranked> ranked = pg::palloc_span<Ranked>(rows.size());
    std::ranges::transform(rows, ranked.begin(), [&](const QueueRow &row) {
        return Ranked{all_fit ? model::Urgency{} : Standing::of(row, conditions, next, now).urgency,
                      &row};
    });
    if (!all_fit)
        std::ranges::sort(ranked, std::greater(), &Ranked::urgency);
    return ranked;
}

std::span<const MarkEntry> marks_of(std::span<const Ranked> ranked)
{
    const auto marks = pg::palloc_span<MarkEntry>(std::min(ranked.size(), mark_space.size()));
    std::ranges::transform(ranked.first(marks.size()), marks.begin(), [](const Ranked &entry) {
        return MarkEntry{{entry.row->database.oid, entry.row->traits.relid}, entry.row->marks};
    });
    std::ranges::sort(marks, {}, &MarkEntry::table);
    return marks;
}

template <typename T> std::span<const T> copy_of(std::span<T> items)
{
    const std::span<T> copy = pg::palloc_span<T>(items.size());
    std::ranges::copy(items, copy.begin());
    return copy;
}

} // namespace

const pg::SharedRegion shared_queue_region = {
    "parvac queue",
    [](pg::Carver &carver) {
        header = carver.take_one<Header>();
        row_space = carver.take<QueueRow>(500);
        mark_space = carver.take<MarkEntry>(10'000);
        temporary_table_space = carver.take<monitor::TemporaryTable>(100);
    },
    [](LWLock *region_lock) { queue_lock = region_lock; },
};

void publish_conditions(const Conditions &conditions)
{
    pg::locked(queue_lock, LW_EXCLUSIVE, [&] { header->conditions = conditions; });
}

std::size_t publish_rows(std::span<const QueueRow> rows, const Conditions &conditions)
{
    const std::span<const Ranked> ranked = rank(rows, conditions);
    const std::span<const MarkEntry> marks = marks_of(ranked);
    dsm_segment *segment =
        rows.size() > row_space.size() ? create_segment(rows.size_bytes()) : nullptr;
    if (segment != nullptr)
        std::ranges::copy(rows, static_cast<QueueRow *>(dsm_segment_address(segment)));
    const std::size_t count =
        segment != nullptr ? rows.size() : std::min(rows.size(), row_space.size());

    pg::locked(queue_lock, LW_EXCLUSIVE, [&] {
        header->segment = segment != nullptr ? dsm_segment_handle(segment) : DSM_HANDLE_INVALID;
        header->row_count = count;
        if (segment == nullptr)
            std::ranges::transform(ranked.first(count), row_space.begin(),
                                   [](const Ranked &entry) { return *entry.row; });
        header->mark_count = marks.size();
        std::ranges::copy(marks, mark_space.begin());
    });
    replace_segment(segment);
    return rows.size() - count;
}

void publish_temporary_tables(std::span<monitor::TemporaryTable> tables)
{
    const TransactionId next = pg::next_ids().xid;
    std::ranges::sort(tables, std::greater(), [&](const monitor::TemporaryTable &table) {
        return static_cast<std::int32_t>(next - table.relfrozenxid);
    });
    tables = tables.first(std::min(tables.size(), temporary_table_space.size()));
    pg::locked(queue_lock, LW_EXCLUSIVE, [&] {
        header->temporary_table_count = tables.size();
        std::ranges::copy(tables, temporary_table_space.begin());
    });
}

// Nobody else writes, so no lock is needed.
std::span<const QueueRow> own_published_rows()
{
    return {own_segment != nullptr ? static_cast<QueueRow *>(dsm_segment_address(own_segment))
                                   : row_space.data(),
            header->row_count};
}

void withdraw_queue()
{
    pg::locked(queue_lock, LW_EXCLUSIVE, [] { *header = {}; });
    replace_segment(nullptr);
}

QueueSnapshot QueueSnapshot::take()
{
    QueueSnapshot snapshot;
    pg::locked(queue_lock, LW_SHARED, [&] {
        snapshot.conditions = header->conditions;
        if (header->segment == DSM_HANDLE_INVALID) {
            snapshot.rows = copy_of(row_space.first(header->row_count));
            return;
        }
        // The supervisor keeps the segment until it has published the next.
        snapshot.segment = dsm_attach(header->segment);
        if (snapshot.segment != nullptr)
            snapshot.rows = {static_cast<QueueRow *>(dsm_segment_address(snapshot.segment)),
                             header->row_count};
    });
    return snapshot;
}

void QueueSnapshot::release() const
{
    if (segment != nullptr)
        dsm_detach(segment);
}

std::optional<TableMarks> published_marks(Oid database, Oid relid)
{
    const std::pair table(database, relid);
    std::optional<TableMarks> marks;
    pg::locked(queue_lock, LW_SHARED, [&] {
        const std::span<MarkEntry> entries = mark_space.first(header->mark_count);
        const auto found = std::ranges::lower_bound(entries, table, {}, &MarkEntry::table);
        if (found != entries.end() && found->table == table)
            marks = found->marks;
    });
    return marks;
}

std::span<const monitor::TemporaryTable> published_temporary_tables()
{
    std::span<const monitor::TemporaryTable> tables;
    pg::locked(queue_lock, LW_SHARED, [&] {
        tables = copy_of(temporary_table_space.first(header->temporary_table_count));
    });
    return tables;
}

} // namespace parvac::daemon
