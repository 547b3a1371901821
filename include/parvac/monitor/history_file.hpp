// The history between a clean shutdown and the next start. Trouble with the file costs a warning.
//
// Version 2, in the machine's byte order:
//
//   header     "parvac\0\0", uint32 version, uint32 NAMEDATALEN, int64 last run id, uint64 runs
//   each run   RunRecord, uint64 number of indexes, an IndexRecord for each
//   trailer    CRC-32C of all that precedes it
//
// Version 1 differs only in its shorter RunRecord, and is still read.
#pragma once

#include "parvac/monitor/history.hpp"

namespace parvac::monitor
{

// Nothing may change the history meanwhile.
void write_history_file(std::uint64_t run_count, std::int64_t last_run_id);

// Passes each run to restore, if the whole file is sound, and returns the last run id, else 0.
// Removes the file, so that neither a crash nor a base backup brings back an old history.
std::int64_t take_history_file(void (*restore)(const PastRun &));

} // namespace parvac::monitor
