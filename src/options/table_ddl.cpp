// Takes parvac's options out of CREATE and ALTER before the server sees them, and stores them.
// The server still runs every statement, so its checks, notices and event triggers are its own.
#include <cstring>
#include <optional>
#include <utility>

#include "parvac/pg/guard.hpp"
#include "parvac/options/option_list.hpp"
#include "parvac/options/table_label.hpp"
#include "parvac/options/table_options.hpp"

extern "C" {
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_seclabel.h"
#include "commands/extension.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
}

namespace parvac::options
{
namespace
{

ProcessUtility_hook_type next_process_utility = nullptr;
object_access_hook_type next_object_access = nullptr;

// Options that wait for the server to create their table. It may not (IF NOT EXISTS, EXPLAIN), and
// an event trigger may rename it, so they are stored at its creation and not after the statement.
struct NewTable {
    const char *name;
    OptionValues values;
};

// That of the innermost running statement.
const NewTable *awaited_table = nullptr;

// The parts of a statement that creates a table or materialized view.
struct Creation {
    const RangeVar *table;
    List **options;
};

std::optional<Creation> creation_in(Node *statement)
{
    if (IsA(statement, ExplainStmt))
        statement = castNode(Query, castNode(ExplainStmt, statement)->query)->utilityStmt;
    if (statement == nullptr)
        return std::nullopt;

    if (IsA(statement, CreateStmt)) {
        CreateStmt *create = castNode(CreateStmt, statement);
        return Creation{.table = create->relation, .options = &create->options};
    }
    if (IsA(statement, CreateTableAsStmt)) {
        IntoClause *into = castNode(CreateTableAsStmt, statement)->into;
        return Creation{.table = into->rel, .options = &into->options};
    }
    return std::nullopt;
}

std::optional<Creation> creation_with_options(Node *statement)
{
    const auto creation = creation_in(statement);
    return creation && mentions_options(*creation->options) ? creation : std::nullopt;
}

bool changes_options(const AlterTableCmd *command)
{
    return (command->subtype == AT_SetRelOptions || command->subtype == AT_ResetRelOptions) &&
           mentions_options(castNode(List, command->def));
}

bool alters_options(Node *statement)
{
    if (!IsA(statement, AlterTableStmt))
        return false;
    const List *commands = castNode(AlterTableStmt, statement)->cmds;
    for (int i = 0; i < list_length(commands); i++)
        if (changes_options(list_nth_node(AlterTableCmd, commands, i)))
            return true;
    return false;
}

OptionValues take_options_of_set(AlterTableCmd *command)
{
    List *list = castNode(List, command->def);
    const OptionValues values = take_options(list);
    if (list == NIL) {
        // An empty list would take AccessExclusiveLock, and without any command event triggers
        // would not learn of the table. Resetting an unknown option does nothing.
        command->subtype = AT_ResetRelOptions;
        list = lappend(NIL, makeDefElemExtended(pstrdup(label_provider), pstrdup("nothing"),
                                                nullptr, DEFELEM_UNSPEC, -1));
    }
    command->def = reinterpret_cast<Node *>(list);
    return values;
}

// Runs before the server's part, which may give the table away, and whose failure undoes this.
void alter_options(AlterTableStmt *statement)
{
    if (XactReadOnly || IsInParallelMode())
        return; // the server refuses the statement

    // The server's own ownership check, and the lock that it is going to take.
    const Oid table = AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds));
    if (!OidIsValid(table))
        return;

    // Or this could write back values that reset_table_options() is removing.
    LockRelationOid(SecLabelRelationId, RowExclusiveLock);
    OptionValues values = read_label(table).value_or(OptionValues{});
    for (int i = 0; i < list_length(statement->cmds); i++) {
        AlterTableCmd *command = list_nth_node(AlterTableCmd, statement->cmds, i);
        if (!changes_options(command))
            continue;
        if (command->subtype == AT_ResetRelOptions) {
            // Left in place: the server checks its form, and ignores names that it does not know.
            reset_options(castNode(List, command->def), values);
        } else {
            require_takes_options(table);
            const OptionValues requested = take_options_of_set(command);
            notice_if_capped(requested);
            values = requested.or_else(values);
        }
    }
    write_label(table, values);
    UnlockRelationOid(SecLabelRelationId, RowExclusiveLock);
    CommandCounterIncrement();
}

bool labels_for_parvac(Node *statement)
{
    if (!IsA(statement, SecLabelStmt))
        return false;
    const char *provider = castNode(SecLabelStmt, statement)->provider;
    return provider != nullptr && strcmp(provider, label_provider) == 0;
}

template <typename Body> void while_awaiting(const NewTable *table, const Body &body)
{
    const NewTable *outer = std::exchange(awaited_table, table);
    pg::on_error(body, [&] { awaited_table = outer; });
    awaited_table = outer;
}

void process_utility(PlannedStmt *plan, const char *query, bool read_only_tree,
                     ProcessUtilityContext context, ParamListInfo params,
                     QueryEnvironment *environment, DestReceiver *destination,
                     QueryCompletion *completion)
{
    // A cached statement must still have its options when it runs again.
    if (read_only_tree &&
        (creation_with_options(plan->utilityStmt) || alters_options(plan->utilityStmt))) {
        plan = static_cast<PlannedStmt *>(copyObjectImpl(plan));
        read_only_tree = false;
    }
    Node *statement = plan->utilityStmt;
    const auto run = [&] {
        next_process_utility(plan, query, read_only_tree, context, params, environment, destination,
                             completion);
    };

    if (const auto creation = creation_with_options(statement)) {
        const NewTable table{.name = creation->table->relname,
                             .values = take_options(*creation->options)};
        while_awaiting(&table, run);
        return;
    }

    if (alters_options(statement))
        alter_options(castNode(AlterTableStmt, statement));
    else if (labels_for_parvac(statement))
        register_label_provider_once();

    if (awaited_table != nullptr)
        while_awaiting(nullptr, run);
    else
        run();
}

void label_if_awaited(Oid created)
{
    // Its catalog row is not visible yet, but its creator has it open.
    Relation relation = RelationIdGetRelation(created);
    if (relation == nullptr)
        return;
    const bool is_awaited = strcmp(RelationGetRelationName(relation), awaited_table->name) == 0;
    RelationClose(relation);

    if (is_awaited) {
        const OptionValues values = std::exchange(awaited_table, nullptr)->values;
        notice_if_capped(values);
        write_label(created, values);
    }
}

void warn_of_remaining_options(Oid dropped_extension)
{
    if (dropped_extension != get_extension_oid("parvac", true))
        return;
    const int count = list_length(labeled_tables());
    if (count > 0)
        ereport(WARNING, errcode(ERRCODE_WARNING),
                errmsg_plural("%d table still has parvac's options",
                              "%d tables still have parvac's options", count, count),
                errdetail("A server without parvac rejects them, so pg_upgrade to one would fail."),
                errhint("To remove them, create the extension again and run "
                        "parvac.reset_table_options()."));
}

void object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument)
{
    if (next_object_access != nullptr)
        next_object_access(access, catalog, object, column, argument);

    if (access == OAT_POST_CREATE && catalog == RelationRelationId && awaited_table != nullptr)
        label_if_awaited(object);
    else if (access == OAT_DROP && catalog == ExtensionRelationId)
        warn_of_remaining_options(object);
}

} // namespace

void install_table_options()
{
    next_process_utility =
        ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = process_utility;
    next_object_access = std::exchange(object_access_hook, object_access);
}

} // namespace parvac::options
