// This process's row in pg_stat_progress_vacuum. What a version has no column for is dropped.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "parvac/pg/server.hpp"

namespace parvac::pg
{

inline constexpr bool reports_indexes_processed = PG_VERSION_NUM >= 170000;

void report_indexes_processed(int count);
void report_delay_time(std::chrono::nanoseconds time);

// The server's own count of the dead TIDs in this pass. Nothing, if track_activities is off.
std::optional<std::uint64_t> reported_dead_items();

// The same for the last pass of a vacuum that has just ended, which leaves its numbers in place.
std::optional<std::int64_t> last_dead_items();

// Whether the server's own vacuum of the heap reads ahead.
inline constexpr bool vacuum_reads_ahead = PG_VERSION_NUM >= 180000;

enum class HeapPass : std::uint8_t { none, scan, vacuum };

// How far this process's vacuum is. No pass if track_activities is off.
struct HeapPosition {
    HeapPass pass = HeapPass::none;
    BlockNumber block = 0; // the next to be scanned, or the last that was scanned or vacuumed
    BlockNumber end = 0;

    static HeapPosition current();
};

// The setting under which a parallel worker sends its delay time to the leader; null if none.
bool *delay_timing_setting();

// The table that this process is analyzing; InvalidOid if none, or if track_activities is off.
Oid table_being_analyzed();

} // namespace parvac::pg
