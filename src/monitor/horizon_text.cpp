// What to tell a DBA about a holder, and the view that does.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string_view>

#include "parvac/monitor/horizon.hpp"
#include "parvac/monitor/names.hpp"
#include "parvac/pg/memory.hpp"
#include "parvac/pg/result_set.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "common/string.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
}

namespace parvac::monitor
{
namespace
{

RunIdentity names_of(const Holder &holder)
{
    RunIdentity names{};
    names.encoding = holder.encoding;
    names.database = holder.database_name;
    names.schema = holder.schema;
    namestrcpy(&names.table, holder.name.data());
    return names;
}

const char *table_name(const Holder &holder)
{
    const RunIdentity names = names_of(holder);
    return pstrdup(relation_name(names, names.table));
}

// A letter that this encoding lacks has become a question mark, and would name another table.
bool table_name_is_exact(const Holder &holder)
{
    return std::ranges::count(std::string_view(table_name(holder)), '?') ==
           std::ranges::count(std::string_view(holder.name.data()), '?');
}

// An empty string is a valid gid.
bool gid_is_known(const Holder &holder)
{
    return holder.since != 0;
}

bool gid_is_foreign(const Holder &holder)
{
    return holder.encoding != GetDatabaseEncoding() && !pg_is_ascii(holder.name.data());
}

// In the gid's own database, this literal gives its very bytes, whatever encodings it has passed.
const char *gid_literal(const Holder &holder)
{
    if (!gid_is_foreign(holder))
        return quote_literal_cstr(holder.name.data());

    StringInfoData literal;
    initStringInfo(&literal);
    appendStringInfoString(&literal, "E'");
    for (const char byte : std::string_view(holder.name.data())) {
        if (IS_HIGHBIT_SET(byte) || byte == '\'' || byte == '\\')
            appendStringInfo(&literal, "\\x%02x", static_cast<unsigned char>(byte));
        else
            appendStringInfoChar(&literal, byte);
    }
    appendStringInfoChar(&literal, '\'');
    return literal.data;
}

const char *in_database(const Holder &holder)
{
    return psprintf("in database \"%s\"", holder_database(holder));
}

const char *subject(const Holder &holder)
{
    const char *name = holder.name.data();
    switch (holder.kind) {
    case HolderKind::statement:
        return psprintf("%s %d, running %s,",
                        holder.is_autovacuum ? "Autovacuum worker" : "Session", holder.pid,
                        in_database(holder));
    case HolderKind::idle_in_transaction:
        return psprintf("Session %d, idle in a transaction %s,", holder.pid, in_database(holder));
    case HolderKind::prepared_transaction:
        return psprintf("Prepared transaction %s %s",
                        gid_is_known(holder) ? gid_literal(holder) : psprintf("%u", holder.xid),
                        in_database(holder));
    case HolderKind::replication_slot:
        return psprintf("Replication slot \"%s\"", name);
    case HolderKind::standby_feedback:
        return psprintf("Feedback from standby \"%s\" (WAL sender %d)", name, holder.pid);
    case HolderKind::temporary_table:
        return psprintf("Temporary table %s of %s %s", table_name(holder),
                        holder.pid != 0 ? psprintf("session %d", holder.pid) : "an ended session",
                        in_database(holder));
    }
    pg_unreachable();
}

const char *drop_slot(const Holder &holder)
{
    return psprintf("SELECT pg_drop_replication_slot(%s)", quote_literal_cstr(holder.name.data()));
}

const char *session_caution(const Holder &holder)
{
    if (holder.is_autovacuum)
        return "Autovacuum loses its work on that table, and will start it again.";
    return psprintf("This ends the session and rolls back its transaction. Ask its user first.%s",
                    holder.kind == HolderKind::statement
                        ? " pg_cancel_backend() keeps the session, and is often enough."
                        : "");
}

const char *prepared_caution(const Holder &holder)
{
    return psprintf("%s %s. Ask the transaction's manager first: if it has committed the other "
                    "parts, use COMMIT PREPARED instead, or they will disagree.",
                    gid_is_known(holder) ? "Run this"
                                         : "Find it in pg_prepared_xacts, and roll it back",
                    in_database(holder));
}

const char *slot_caution(const Holder &holder)
{
    if (holder.is_temporary_slot)
        return "This ends the session that owns the slot, and so the backup or copy that it is "
               "making. Ask its user first.";
    if (holder.pid != 0)
        return psprintf("The slot is in use, and cannot be dropped. On a standby, end the oldest "
                        "transaction or turn hot_standby_feedback off; let a subscriber catch up. "
                        "Otherwise stop the replica and run %s, after which it may have to be "
                        "rebuilt.",
                        drop_slot(holder));
    return "The standby or subscriber that uses this slot would have to be rebuilt. Ask its owner "
           "first: starting it again also releases the slot's hold.";
}

const char *table_caution(const Holder &holder)
{
    if (holder.pid != 0)
        return "This ends the session, which loses all its temporary tables. Ask its user first: "
               "VACUUM (FREEZE) of the table in that session does as well, and loses nothing.";
    return psprintf("Drop the table as a superuser %s. Nobody can read its rows any more, and "
                    "autovacuum drops it on its next visit to that database.",
                    in_database(holder));
}

} // namespace

const char *name_of(HolderKind kind)
{
    constexpr std::array names = {"statement",        "idle in transaction", "prepared transaction",
                                  "replication slot", "standby feedback",    "temporary table"};
    return names[static_cast<std::size_t>(kind)];
}

const char *holder_name(const Holder &holder)
{
    if (holder.kind == HolderKind::temporary_table)
        return table_name(holder);
    if (holder.kind == HolderKind::prepared_transaction && gid_is_known(holder))
        return gid_is_foreign(holder) ? gid_literal(holder) : pstrdup(holder.name.data());
    return holder.name[0] != '\0' ? pstrdup(holder.name.data()) : nullptr;
}

const char *holder_database(const Holder &holder)
{
    return OidIsValid(holder.database) ? pstrdup(database_name(names_of(holder))) : nullptr;
}

const char *describe(const Holder &holder)
{
    const char *held = holder.catalogs_only ? "the catalogs' horizon" : "the horizon";
    if (holder.kind == HolderKind::temporary_table)
        held = "that database's frozen XID";
    return psprintf("%s holds %s back, at an XID age of %d.", subject(holder), held, holder.age);
}

// A cancel would leave what a transaction held before its last savepoint. A standby whose WAL
// sender is ended connects again at once, with the same xmin.
const char *remedy(const Holder &holder)
{
    const char *end_process = psprintf("SELECT pg_%s_backend(%d)",
                                       holder.is_autovacuum ? "cancel" : "terminate", holder.pid);
    switch (holder.kind) {
    case HolderKind::statement:
    case HolderKind::idle_in_transaction:
        return end_process;
    case HolderKind::prepared_transaction:
        return gid_is_known(holder) ? psprintf("ROLLBACK PREPARED %s", gid_literal(holder))
                                    : nullptr;
    case HolderKind::replication_slot:
        if (holder.pid == 0)
            return drop_slot(holder);
        return holder.is_temporary_slot ? end_process : nullptr;
    case HolderKind::standby_feedback:
        return nullptr;
    case HolderKind::temporary_table:
        if (holder.pid != 0)
            return end_process;
        return table_name_is_exact(holder) ? psprintf("DROP TABLE %s", table_name(holder))
                                           : nullptr;
    }
    pg_unreachable();
}

const char *caution(const Holder &holder)
{
    switch (holder.kind) {
    case HolderKind::statement:
    case HolderKind::idle_in_transaction:
        return session_caution(holder);
    case HolderKind::prepared_transaction:
        return prepared_caution(holder);
    case HolderKind::replication_slot:
        return slot_caution(holder);
    case HolderKind::standby_feedback:
        return "No statement on this server releases it. On the standby, end the oldest "
               "transaction, or turn hot_standby_feedback off, which lets replay cancel its "
               "queries. Ask its users first.";
    case HolderKind::temporary_table:
        return table_caution(holder);
    }
    pg_unreachable();
}

PARVAC_SQL_FUNCTION(parvac_horizon)
{
    pg::require_preloaded();
    const pg::ResultSet result(fcinfo);
    for (const Holder &holder : horizon_holders()) {
        CHECK_FOR_INTERRUPTS();
        result.add(name_of(holder.kind), holder_database(holder),
                   holder.pid != 0 ? std::optional(holder.pid) : std::nullopt, holder_name(holder),
                   holder.age, holder.since != 0 ? std::optional(holder.since) : std::nullopt,
                   holder.catalogs_only, remedy(holder), caution(holder));
    }
    return 0;
}

} // namespace parvac::monitor
