#include "parvac/monitor/due.hpp"

namespace parvac::monitor
{
namespace
{

DueLookup due_lookup;

} // namespace

void set_due_lookup(DueLookup lookup)
{
    due_lookup = lookup;
}

std::optional<Due> due_in_queue(Relation table)
{
    if (due_lookup == nullptr)
        return std::nullopt;
    return due_lookup(table->rd_rel->relisshared ? InvalidOid : MyDatabaseId,
                      RelationGetRelid(table));
}

} // namespace parvac::monitor
