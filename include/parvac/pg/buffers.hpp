// Shared buffers, rings and the files behind them, the same way on every version.
#pragma once

#include <cstdint>
#include <optional>

#include "parvac/pg/server.hpp"

extern "C" {
#include "storage/bufmgr.h"
}

namespace parvac::pg
{

// A relation's main fork. Valid only while somebody has the relation locked.
struct RelationFile {
#if PG_VERSION_NUM >= 160000
    RelFileLocator locator{};
#else
    RelFileNode locator{};
#endif
    int backend = -1; // a temporary relation's
    bool permanent = true;

    static RelationFile of(Relation relation);

    // Palloc'd.
    [[nodiscard]] char *segment_path(BlockNumber segment) const;

    // The buffer's id. Nothing pins it, so the answer may be out of date at once.
    [[nodiscard]] std::optional<int> shared_buffer_of(BlockNumber block) const;

    // These two work in a process without a database, and not for a temporary relation.
    [[nodiscard]] BlockNumber size() const;
    void load(BlockNumber block, BufferAccessStrategy ring) const;
};

bool data_bypasses_page_cache();

// The tablespace's, or while its catalog is locked, the server's.
int maintenance_io_concurrency_of(Relation relation);

// The pages that this process has asked for, in shared and in local buffers.
std::int64_t pages_touched();
std::int64_t pages_read();

// The hits in the server's report of a vacuum, where that has a counter of its own; else null.
int64 *vacuum_report_hits();

// On 15 the only ring above 256 kB is of a kind whose size cannot be chosen.
inline constexpr bool ring_size_can_be_chosen = PG_VERSION_NUM >= 160000;
inline constexpr auto large_ring_kind = ring_size_can_be_chosen ? BAS_VACUUM : BAS_BULKWRITE;
BufferAccessStrategy make_vacuum_ring(int pages);

// The server's own reading ahead in a vacuum: how many reads it may have under way, and the most
// buffers that it then pins, which is 0 before 18.
int scan_concurrency_of(Relation relation);
int most_pinned_ahead(int concurrency);

} // namespace parvac::pg
