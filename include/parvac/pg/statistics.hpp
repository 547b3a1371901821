// The cumulative statistics of any database, read in place. The server's own functions would keep
// a reference to each entry, and all but one serve only the current database.
#pragma once

#include <cstdint>
#include <optional>

#include "parvac/model/due.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace parvac::pg
{

struct TableStatistics {
    model::RowCounts rows;
    std::int64_t writes = 0;     // rows ever inserted, updated or deleted
    TimestampTz vacuumed_at = 0; // by anybody; 0: never
    TimestampTz analyzed_at = 0;
};

// A shared catalog's database is InvalidOid. All 0 for a table that has no entry.
TableStatistics table_statistics(Oid database, Oid table);

struct DatabaseStatistics {
    std::int64_t transactions = 0;
    std::int64_t writes = 0;

    bool operator==(const DatabaseStatistics &) const = default;
};

std::optional<DatabaseStatistics> database_statistics(Oid database);

} // namespace parvac::pg
