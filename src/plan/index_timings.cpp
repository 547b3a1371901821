#include <algorithm>
#include <array>

#include "parvac/plan/index_timings.hpp"

extern "C" {
#include "common/hashfn.h"
#include "storage/ipc.h"
}

namespace parvac::vacuum
{
namespace
{

// A key belongs in one set, where it replaces the note that was written longest ago.
constexpr std::size_t sets = 1024;
constexpr std::size_t notes_per_set = 16;

// Beside the phases, which are the subjects of an index's notes.
constexpr std::uint32_t failure_subject = 0xff;

struct Key {
    Oid database = InvalidOid;
    Oid relation = InvalidOid;
    std::uint32_t subject = 0;

    bool operator==(const Key &) const = default;
};

struct Note {
    Key key;
    std::uint64_t written = 0; // 0 while free
    Measurement measurement;
};

LWLock *lock;
std::uint64_t *writes;
std::span<Note> notes;
std::span<Key> parallel_passes; // by backend number

// In the postmaster's own memory, which outlives a crash.
std::array<Key, 256> crashed_passes;

std::span<Note> set_for(const Key &key)
{
    const uint32 hash = hash_bytes(reinterpret_cast<const unsigned char *>(&key), sizeof key);
    return notes.subspan(hash % sets * notes_per_set, notes_per_set);
}

Note *find(const Key &key)
{
    const std::span<Note> set = set_for(key);
    const auto found = std::ranges::find(set, key, &Note::key);
    return found != set.end() ? &*found : nullptr;
}

std::optional<Measurement> read(const Key &key)
{
    std::optional<Measurement> measurement;
    pg::locked(lock, LW_SHARED, [&] {
        if (const Note *note = find(key))
            measurement = note->measurement;
    });
    return measurement;
}

void store(const Key &key, const Measurement &measurement)
{
    Note *note = find(key);
    if (note == nullptr)
        note = &*std::ranges::min_element(set_for(key), {}, &Note::written);
    *note = {key, ++*writes, measurement};
}

void write(const Key &key, const Measurement &measurement)
{
    pg::locked(lock, LW_EXCLUSIVE, [&] { store(key, measurement); });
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
    lock = region_lock;
    for (const Key &key : crashed_passes) {
        if (OidIsValid(key.relation))
            store(key, {});
    }
    on_shmem_exit(save_crashed_passes, 0);
}

} // namespace

const pg::SharedRegion notes_region = {
    "parvac notes",
    [](pg::Carver &carver) {
        writes = carver.take_one<std::uint64_t>();
        notes = carver.take<Note>(sets * notes_per_set);
        parallel_passes = carver.take<Key>(MaxBackends);
    },
    initialize,
};

std::optional<Measurement> last_measurement(Oid index, Phase phase)
{
    return read({MyDatabaseId, index, static_cast<std::uint32_t>(phase)});
}

void note_measurement(Oid index, Phase phase, const Measurement &measurement)
{
    write({MyDatabaseId, index, static_cast<std::uint32_t>(phase)}, measurement);
}

bool has_failure_note(Oid table)
{
    return read({MyDatabaseId, table, failure_subject}).has_value();
}

void note_failure(Oid table)
{
    write({MyDatabaseId, table, failure_subject}, {});
}

void clear_failure_note(Oid table)
{
    pg::locked(lock, LW_EXCLUSIVE, [&] {
        if (Note *note = find({MyDatabaseId, table, failure_subject}))
            *note = {};
    });
}

void note_parallel_pass(Oid table)
{
    parallel_passes[pg::backend_number()] = {MyDatabaseId, table, failure_subject};
}

} // namespace parvac::vacuum
