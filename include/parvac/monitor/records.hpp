// What is known of a vacuum and of its indexes. The history file holds these structs byte for
// byte, so a change to them is a new file version.
#pragma once

#include <cstdint>
#include <type_traits>

#include "parvac/model/diagnosis.hpp"
#include "parvac/model/due.hpp"
#include "parvac/model/run_kind.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace parvac::monitor
{

// Names are kept, since neither another database nor a later day can look them up.
struct TableIdentity {
    NameData database{};
    NameData schema{};
    NameData table{};
    NameData owner_schema{};
    NameData owner{};             // the table that it is part of; empty if none
    Oid database_id = InvalidOid; // stays invalid for a shared catalog
    Oid relid = InvalidOid;
    std::int32_t encoding = 0; // of the names
};

struct RunIdentity : TableIdentity {
    model::RunKind kind = model::RunKind::manual;
    model::Reason reason = model::Reason::none;
    std::uint16_t unused = 0;
    std::int64_t run_id = 0;
    TimestampTz started_at = 0;
    TimestampTz due_since = 0; // 0 if not known
};

// For a count that is not known.
inline constexpr std::int64_t uncounted = -1;

struct RunRecord {
    RunIdentity identity;
    model::Duration elapsed{};
    model::Duration asleep{};
    std::int64_t cost = 0;
    std::int64_t wal_bytes = uncounted;
    std::int64_t rows_removed = uncounted;
    std::int64_t rows_left = uncounted;
    std::int32_t index_passes = 0;
    std::int32_t workers_planned = 0;
    std::int32_t workers_launched = 0;
    model::Outcome outcome = model::Outcome::completed;
    model::SerialReason serial_reason = model::SerialReason::none;
    model::Limit limited_by = model::Limit::none;
    std::uint8_t unused = 0;
};

// Summed over all passes.
struct IndexRecord {
    NameData name{};
    Oid indexrelid = InvalidOid;
    std::int32_t start_order = 0; // from 1, in its first pass; 0 if it never ran
    model::Duration elapsed{};
    model::Duration asleep{};
    std::int64_t cost = 0;
    std::int64_t tuples_removed = 0;
    std::int32_t worker_pid = 0; // the last worker that ran it; 0 if only the leader did
    std::int32_t unused = 0;
};

static_assert(std::has_unique_object_representations_v<RunRecord> &&
                  std::has_unique_object_representations_v<IndexRecord>,
              "padding would go into the history file");

} // namespace parvac::monitor
