// Names recorded in one database, as text that is valid in this one and can be sent to this
// session's client. A character that either cannot represent becomes a question mark.
#pragma once

#include "parvac/monitor/records.hpp"

namespace parvac::monitor
{

// Bytes that may or may not be valid in the given encoding.
const char *readable_text(const char *text, int encoding);

const char *database_name(const TableIdentity &table);

// Qualified with the table's schema, and quoted where SQL needs it.
const char *relation_name(const TableIdentity &table, const NameData &name);

// The same for the table that it is part of; null if there is none.
const char *owner_name(const TableIdentity &table);

} // namespace parvac::monitor
