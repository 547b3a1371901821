// Where table options are stored: in the table's security label for provider "parvac". In
// pg_class.reloptions they would be dumped inside CREATE TABLE, and a restore without parvac would
// lose the table.
#pragma once

#include <optional>

#include "parvac/options/option_values.hpp"
#include "parvac/pg/server.hpp"

namespace parvac::options
{

inline constexpr const char *label_provider = "parvac";

// Nothing if the table has no label, or is gone. A label that cannot be read sets no option.
std::optional<OptionValues> read_label(Oid table);

// Empty values remove the label. The caller has checked privileges, and since before it read the
// old label has held either lock_all_labels(), or ShareUpdateExclusiveLock on the table and
// RowExclusiveLock on pg_seclabel.
void write_label(Oid table, const OptionValues &values);

// Waits for transactions that have changed a label, and keeps others from doing so until this one
// ends. It takes one lock, where one on each table could fill the server's lock table.
void lock_all_labels();

// The OIDs of this database's tables that have a label, in ascending order.
List *labeled_tables();

// Raises an error unless the relation is of a kind that can have options.
void require_takes_options(Oid relation);

// Lets this session run SECURITY LABEL FOR parvac, as a dump does.
void register_label_provider_once();

} // namespace parvac::options
