// What the supervisor knows of one database: its last census, and which of its tables are due.
#pragma once

#include <optional>
#include <span>

#include "parvac/daemon/census.hpp"
#include "parvac/daemon/readings.hpp"
#include "parvac/model/census_plan.hpp"

namespace parvac::daemon
{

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
    WorkerFailure last_failure = WorkerFailure::none;
    model::Time failing_since{};
    bool fault_is_logged = false;

    void note_success(const Baseline &started);
    void note_failure(WorkerFailure failure);
};

// The writes so far to the catalogs that a census of this database, or with InvalidOid of the list,
// depends on. A vacuum or analyze updates pg_class in place, which is not counted.
std::int64_t catalog_writes(Oid database);

struct TableWatch {
    TableMarks marks;

    // For the scheduler, as of the last count. No reason, if it may not or need not start it.
    model::Assessment assessment;
    model::Effort effort;
    TimestampTz due_since = 0;

    model::Tries tries;
    bool has_overrun = false; // it was taken for short

    // For the count of a partitioned table's changes.
    bool was_just_analyzed = false;
    TimestampTz analyzed_at = 0;
    std::int64_t writes = 0;
};

class DatabaseWatch
{
public:
    DatabaseRecord record;
    CensusHistory census;
    bool is_in_trouble = false; // a worker could not get as far as its table, since the last census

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
    // The same for the tables with a naptime of their own, which cannot wait for an allowance.
    bool recount_impatient(Readings &readings);
    // And for one table, whose ages a worker has just read.
    void recount_one(std::size_t index, std::optional<model::Ids> frozen, Readings &readings);

    [[nodiscard]] std::span<const TableRecord> tables() const { return report_.tables; }
    [[nodiscard]] std::span<TableWatch> watches() const { return watches_; }
    [[nodiscard]] std::optional<std::size_t> index_of(Oid relid) const;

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
    template <typename Wanted, typename Visit>
    bool recount_where(Readings &readings, const Wanted &wanted, const Visit &visit);
    void look_for_analyze(std::size_t partitioned);
    model::Assessment recount_table(std::size_t index, Readings &readings);
    void count_changes(std::size_t partition, const pg::TableStatistics &statistics);
    void weigh_for_scheduler(std::size_t index, Readings &readings);
    [[nodiscard]] QueueRow row_at(std::size_t index) const;

    CensusReport report_;
    std::span<TableWatch> watches_; // one for each of the report's tables
    std::optional<pg::DatabaseStatistics> statistics_;
    bool changed_ = true;
    bool has_impatient_ = false;
    bool rows_changed_ = false;

    // From the last count.
    model::Time counted_at_{};
    model::Ids counted_ids_;
    model::Ages headroom_; // IDs until one more table is due for its age
    std::size_t listed_ = 0;
    std::optional<std::size_t> oldest_;
};

// Takes them by OID. Null if it is not among them.
DatabaseWatch *find_database(std::span<DatabaseWatch> databases, Oid oid);

} // namespace parvac::daemon
