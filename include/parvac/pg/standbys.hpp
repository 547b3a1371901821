// What the server's WAL senders know of their standbys and subscribers.
#pragma once

#include <span>

#include "parvac/pg/server.hpp"

extern "C" {
#include "access/xlogdefs.h"
}

namespace parvac::pg
{

struct Standby {
    NameData application{};
    bool is_physical = true;
    XLogRecPtr replayed = InvalidXLogRecPtr;
};

// Those that are connected and report their replay, which a backup or a WAL archiver does not.
// Palloc'd. The caller must be in pg_stat_activity.
std::span<const Standby> standbys();

} // namespace parvac::pg
