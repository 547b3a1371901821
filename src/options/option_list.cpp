#include <string_view>

#include "parvac/options/option_list.hpp"

extern "C" {
#include "commands/defrem.h"
}

namespace parvac::options
{
namespace
{

const char *full_name(const DefElem *entry)
{
    return entry->defnamespace != nullptr ? psprintf("%s.%s", entry->defnamespace, entry->defname)
                                          : entry->defname;
}

bool is_toast_form(std::string_view name)
{
    return name == "toast.autovacuum_parallel_workers" || name == "toast.cost_weight" ||
           name == "toast.naptime" || name == "toast.scheduled";
}

bool is_ours(const DefElem *entry)
{
    const std::string_view name = full_name(entry);
    return name == workers_option || name.starts_with("parvac.") || is_toast_form(name);
}

const char *checked_name(const DefElem *entry)
{
    const char *name = full_name(entry);
    if (is_toast_form(name))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("unrecognized parameter \"%s\"", name),
                errhint("A TOAST table follows the parvac options of its table."));
    return name;
}

} // namespace

bool mentions_options(const List *list)
{
    for (int i = 0; i < list_length(list); i++)
        if (is_ours(list_nth_node(DefElem, list, i)))
            return true;
    return false;
}

OptionValues take_options(List *&list)
{
    OptionValues values;
    List *others = NIL;
    for (int i = 0; i < list_length(list); i++) {
        DefElem *entry = list_nth_node(DefElem, list, i);
        // To the server, a name alone means "true".
        if (is_ours(entry))
            values.set(checked_name(entry), entry->arg != nullptr ? defGetString(entry) : "true",
                       ERROR);
        else
            others = lappend(others, entry);
    }
    list = others;
    return values;
}

void reset_options(const List *list, OptionValues &values)
{
    for (int i = 0; i < list_length(list); i++)
        values.reset(full_name(list_nth_node(DefElem, list, i)));
}

} // namespace parvac::options
