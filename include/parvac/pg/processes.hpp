// The server's processes, read without a lock: an answer may be a moment old.
#pragma once

#include "parvac/pg/server.hpp"

namespace parvac::pg
{

// The flags and database of a process; zeros if it is gone.
struct ProcessFacts {
    uint8 flags = 0;
    Oid database = InvalidOid;

    static ProcessFacts of(int pid);
    [[nodiscard]] bool is_autovacuum() const;
};

// A client's session or its parallel worker. Any other process, and a vacuum, counts as idle.
struct ClientState {
    enum class Doing : uint8 { other, work, storage_wait };

    Doing doing = Doing::other;
    int pid = 0;

    static ClientState of(int backend_number);
};

// Whether the server's own autovacuum could start one more worker.
bool has_free_autovacuum_worker();

// Whether a process waits for a lock on a relation or on a database.
bool waits_for_catalog(int pid);

} // namespace parvac::pg
