#include <algorithm>
#include <array>

#include "parvac/plan/index_timings.hpp"

extern "C" {
#include "common/hashfn.h"
#include "storage/ipc.h"
}

namespace parvac::plan
{
namespace
{

// A key belongs in one set, where it replaces the entry that was written longest ago.
constexpr std::size_t sets = 1024;
constexpr std::size_t entries_per_set = 16;

// Beside the phases, which are the subjects of an index's entries.
constexpr std::uint32_t failure_subject = 0xff;

struct Key {
    Oid database = InvalidOid;
    Oid relation = InvalidOid;
    std::uint32_t subject = 0;

    bool operator==(const Key &) const = default;
};

struct Entry {
    Key key;
    std::uint64_t written = 0; // 0 while free
    IndexTiming timing;
};

LWLock *timings_lock;
std::uint64_t *writes;
std::span<Entry> entries;
std::span<Key> parallel_passes; // by backend number

// In the postmaster's own memory, which outlives a crash.
std::array<Key, 256> crashed_passes;

std::span<Entry> set_for(const Key &key)
{
    const uint32 hash = hash_bytes(reinterpret_cast<const unsigned char *>(&key), sizeof key);
    return entries.subspan(hash % sets * entries_per_set, entries_per_set);
}

Entry *find(const Key &key)
{
    const std::span<Entry> set = set_for(key);
    const auto found = std::ranges::find(set, key, &Entry::key);
    return found != set.end() ? &*found : nullptr;
}

std::optional<IndexTiming> read(const Key &key)
{
    std::optional<IndexTiming> timing;
    pg::locked(timings_lock, LW_SHARED, [&] {
        if (const Entry *entry = find(key))
            timing = entry->timing;
    });
    return timing;
}

void store(const Key &key, const IndexTiming &timing)
{
    Entry *entry = find(key);
    if (entry == nullptr)
        entry = &*std::ranges::min_element(set_for(key), {}, &Entry::written);
    *entry = {key, ++*writes, timing};
}

void write(const Key &key, const IndexTiming &timing)
{
    pg::locked(timings_lock, LW_EXCLUSIVE, [&] { store(key, timing); });
}

// Shared memory may be corrupt by now, so this copies plain numbers and follows no pointer.
void save_crashed_passes(int /*exit_code*/, Datum /*argument*/)
{
    crashed_passes = {};
    std::size_t count = 0;
    for (const Key &key : parallel_passes) {
        if (OidIsValid(key.relation) && count < crashed_passes.size())
            crashed_passes[count++] = key;
    }
}

void initialize(LWLock *region_lock)
{
    timings_lock = region_lock;
    for (const Key &key : crashed_passes) {
        if (OidIsValid(key.relation))
            store(key, {});
    }
    on_shmem_exit(save_crashed_passes, 0);
}

} // namespace

const pg::SharedRegion timings_region = {
    "parvac timings",
    [](pg::Carver &carver) {
        writes = carver.take_one<std::uint64_t>();
        entries = carver.take<Entry>(sets * entries_per_set);
        parallel_passes = carver.take<Key>(MaxBackends);
    },
    initialize,
};

std::optional<IndexTiming> last_timing(Oid index, Phase phase)
{
    return read({MyDatabaseId, index, static_cast<std::uint32_t>(phase)});
}

void remember_timing(Oid index, Phase phase, const IndexTiming &timing)
{
    write({MyDatabaseId, index, static_cast<std::uint32_t>(phase)}, timing);
}

bool has_failed_pass(Oid table)
{
    return read({MyDatabaseId, table, failure_subject}).has_value();
}

void remember_failed_pass(Oid table)
{
    write({MyDatabaseId, table, failure_subject}, {});
}

void forget_failed_pass(Oid table)
{
    pg::locked(timings_lock, LW_EXCLUSIVE, [&] {
        if (Entry *entry = find({MyDatabaseId, table, failure_subject}))
            *entry = {};
    });
}

void mark_parallel_pass(Oid table)
{
    parallel_passes[pg::backend_number()] = {MyDatabaseId, table, failure_subject};
}

} // namespace parvac::plan
