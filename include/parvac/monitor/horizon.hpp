// What keeps vacuum from removing or freezing rows. Results are in the current memory context.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "parvac/pg/server.hpp"

extern "C" {
#include "access/xact.h"
}

namespace parvac::monitor
{

enum class HolderKind : std::uint8_t {
    statement,
    idle_in_transaction,
    prepared_transaction,
    replication_slot,
    standby_feedback,
    temporary_table,
};

// Holds no pointer, so that one process can find a holder and another describe it. Its names are
// in the encoding of the holder's database.
struct Holder {
    HolderKind kind = HolderKind::statement;
    Oid database = InvalidOid; // InvalidOid: it affects all
    int pid = 0;               // 0: no process stands behind it
    TransactionId xid = InvalidTransactionId;
    std::int32_t age = 0;
    TimestampTz since = 0; // 0: unknown
    bool catalogs_only = false;
    bool is_own_xid = false; // and not a snapshot's xmin
    bool is_autovacuum = false;
    bool is_temporary_slot = false;
    int encoding = 0;
    NameData database_name{};
    NameData schema{};                // of a temporary table
    std::array<char, GIDSIZE> name{}; // application_name, gid, slot or table; may be empty
};

// Oldest first, without this process. A slot has a second entry if it holds the catalogs further
// back than the rest. Empty on a standby. Needs a transaction.
std::span<const Holder> horizon_holders();

// The same for a process that can read no catalog, though it must be in pg_stat_activity. The name
// and encoding of each holder's database are left to the caller.
std::span<Holder> unnamed_horizon_holders();

// Which of the server's horizons a table's vacuum uses. user_catalog_table makes a catalog.
enum class TableScope : std::uint8_t { data, catalog, shared };

// The first of the holders that limits a vacuum of such a table, or nullptr.
const Holder *oldest_holder(std::span<const Holder> holders, Oid database, TableScope scope);

// These return text that is valid in this process's encoding.

const char *name_of(HolderKind kind);

// nullptr if it has none.
const char *holder_name(const Holder &holder);
const char *holder_database(const Holder &holder);

// One sentence, with its full stop, that names the holder.
const char *describe(const Holder &holder);

// The SQL statement that releases it; nullptr if none on this server does.
const char *remedy(const Holder &holder);

// Whole sentences: what the remedy loses, or what to do where there is none.
const char *caution(const Holder &holder);

// Only its own session can vacuum a temporary table, so it holds back its database's age, though
// no other table's rows. Holds no pointer either.
struct TemporaryTable {
    Oid database = InvalidOid;
    TransactionId relfrozenxid = InvalidTransactionId;
    int owner_pid = 0; // 0: left behind by a session that is gone
    NameData schema{};
    NameData name{};
};

// Those of the current database, oldest first. Needs a transaction.
std::span<const TemporaryTable> local_temporary_tables();

// Returns what local_temporary_tables() last gave in each database, or the oldest of them. It may
// be out of date: tables whose session or database has gone since are ignored.
using TemporaryTableSource = std::span<const TemporaryTable> (*)();

// To be called at preload. Without a source, only the current database's tables are holders.
void set_temporary_table_source(TemporaryTableSource source);

} // namespace parvac::monitor
