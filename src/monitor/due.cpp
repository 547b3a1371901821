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

Due due_in_queue(Relation table)
{
    return due_lookup != nullptr ? due_lookup(table) : Due{};
}

} // namespace parvac::monitor
