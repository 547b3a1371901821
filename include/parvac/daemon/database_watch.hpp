// What the supervisor knows of one database: its last census, and which of its tables are due.
#pragma once

#include <optional>
#include <span>
#include <utility>

#include "parvac/daemon/census.hpp"
#include "parvac/daemon/queue_row.hpp"
#include "parvac/model/census_plan.hpp"

namespace parvac::daemon
{

class DatabaseWatch;

// What one round of the supervisor goes by. The costlier readings are taken when first asked for.
class Readings
{
public:
    // The databases, by OID, give the holders theirs by name.
    Readings(const Conditions &current, const std::span<DatabaseWatch> &databases);

    std::span<const monitor::Holder> holders();
    bool is_being_autovacuumed(Oid database, Oid relid);

    const Conditions &conditions;
    const model::Time now;
    const TimestampTz timestamp;
    const model::Ids next;
    const model::Duration naptime;

private:
    const std::span<DatabaseWatch> &databases_;
    std::optional<std::span<const monitor::Holder>> holders_;
    std::optional<std::span<const std::pair<Oid, Oid>>> autovacuums_;
};

// The censuses of one database, or of the list of databases, and what has happened since the last.
struct CensusHistory {
    // Taken before a census starts, so that whatever it may have missed counts as later.
    struct Baseline {
        TimestampTz timestamp = 0;
        TransactionId next_xid = InvalidTransactionId;
        std::int64_t catalog_writes = 0;
    };

    model::CensusRecord record;
    Baseline baseline;
    CensusFailure last_failure = CensusFailure::none;
    model::Time failing_since{};
    bool fault_is_logged = false;

    void note_success(const Baseline &started);
    void note_failure(CensusFailure failure);
};

// The writes so far to the catalogs that a census of this database, or with InvalidOid of the list,
// depends on. A vacuum or analyze updates pg_class in place, which is not counted.
std::int64_t catalog_writes(Oid database);

class DatabaseWatch
{
public:
    DatabaseRecord record;
    CensusHistory census;

    // Takes over the report, and allocates in the same context. A recount must follow.
    void adopt(const CensusReport &report);
    void free();

    // Looks only at the database's own counters, and notes what they call for.
    void glance(const Readings &readings);
    void note_change() { changed_ = true; }
    [[nodiscard]] bool may_have_changed() const { return changed_ || listed_ > 0; }
    [[nodiscard]] model::Time counted_at() const { return counted_at_; }

    // Compares each table with its counters. Says whether the database's rows have changed.
    bool recount(Readings &readings);

    [[nodiscard]] std::size_t row_count() const { return listed_; }
    // Returns what it leaves of the space.
    [[nodiscard]] std::span<QueueRow> write_rows(std::span<QueueRow> space) const;

    // Of its tables that are past a freeze age, the nearest to the failsafe.
    [[nodiscard]] std::optional<QueueRow> oldest_row() const;

    [[nodiscard]] std::span<const monitor::TemporaryTable> temporary_tables() const
    {
        return report_.temporary_tables;
    }

private:
    struct TableWatch {
        TableMarks marks;
        TimestampTz vacuumed_at = 0;
    };

    model::Assessment recount_table(const TableTraits &table, TableWatch &watch,
                                    Readings &readings);
    [[nodiscard]] QueueRow row_at(std::size_t index) const;

    CensusReport report_;
    std::span<TableWatch> watches_; // one for each of the report's tables
    std::optional<pg::DatabaseStatistics> statistics_;
    bool changed_ = true;

    // From the last count.
    model::Time counted_at_{};
    model::Ids counted_ids_;
    model::Ages headroom_; // IDs until one more table passes a freeze age
    std::size_t listed_ = 0;
    std::optional<std::size_t> oldest_;
};

// Takes them by OID. Null if it is not among them.
DatabaseWatch *find_database(std::span<DatabaseWatch> databases, Oid oid);

} // namespace parvac::daemon
