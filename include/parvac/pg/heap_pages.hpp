// The heap's pages as a vacuum goes over them, and as a process without a database can read them.
#pragma once

#include <array>
#include <cstdint>

#include "parvac/pg/server.hpp"

extern "C" {
#include "storage/bufmgr.h"
}

namespace parvac::pg
{

inline constexpr bool vacuum_reads_ahead = PG_VERSION_NUM >= 180000;

enum class HeapPass : std::uint8_t { none, scan, vacuum };

// How far this process's vacuum is, by its progress report. No pass if track_activities is off.
struct HeapPosition {
    HeapPass pass = HeapPass::none;
    BlockNumber block = 0; // the next to be scanned, or the last that was scanned or vacuumed
    BlockNumber end = 0;

    static HeapPosition current();
};

// Valid only while somebody has the table locked.
struct HeapFile {
#if PG_VERSION_NUM >= 160000
    RelFileLocator locator{};
#else
    RelFileNode locator{};
#endif
    bool permanent = true;

    static HeapFile of(Relation table);

    [[nodiscard]] BlockNumber size() const;

    // Leaves the page in shared buffers, unpinned.
    void load(BlockNumber block, BufferAccessStrategy ring) const;
};

// A ring of make_ring's with room for more pages, as two to use in turn. On 15, where all rings
// have 256 kB, they really are two.
std::array<BufferAccessStrategy, 2> make_longer_ring(int size, int more_pages);

} // namespace parvac::pg
