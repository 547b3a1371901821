// What the server knows of sessions, prepared transactions and slots, read without a catalog.
#pragma once

#include <array>
#include <optional>

#include "parvac/pg/server.hpp"

extern "C" {
#include "access/xact.h"
#include "replication/slot.h"
#include "storage/proc.h"
#include "utils/backend_status.h"
}

namespace parvac::pg
{

struct SessionStatus {
    BackendType type;
    BackendState state;
    TimestampTz transaction_start;
    NameData application;
};

// As of now, where pg_stat_activity would repeat what the transaction first saw. Nothing if the
// process with this pid has left the PGPROC.
std::optional<SessionStatus> session_status(const PGPROC &proc, int pid);

struct PreparedTransaction {
    TimestampTz prepared_at;
    std::array<char, GIDSIZE> gid;
};

// Nothing if the transaction has ended, or the server's table is not laid out as expected.
std::optional<PreparedTransaction> find_prepared(const PGPROC &dummy, TransactionId xid);

// The caller holds the slot's mutex. The time is 0 if unknown, as it always is before 17.
bool is_invalidated(const ReplicationSlot &slot);
TimestampTz inactive_since(const ReplicationSlot &slot);

} // namespace parvac::pg
