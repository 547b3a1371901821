// Who waits for whose lock.
#pragma once

#include <span>

#include "parvac/pg/server.hpp"

extern "C" {
#include "storage/lock.h"
#include "utils/array.h"
}

namespace parvac::monitor
{

// A palloc'd copy of the server's lock table; empty if nobody waits.
class LockWaits
{
public:
    static LockWaits take();

    // The sessions that wait for a lock which this process or one of its workers holds, as an
    // ascending integer[]. Those that are only queued behind them do not count, nor does
    // autovacuum.
    [[nodiscard]] ArrayType *blocked_by(int pid) const;

private:
    std::span<const LockInstanceData> locks_;
    std::span<const LockInstanceData> awaited_;
};

} // namespace parvac::monitor
