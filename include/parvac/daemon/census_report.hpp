// What a census finds: the list of databases, or the tables of one.
#pragma once

#include <cstdint>
#include <span>

#include "parvac/model/due.hpp"
#include "parvac/monitor/horizon.hpp"
#include "parvac/pg/memory.hpp"

namespace parvac::daemon
{

struct DatabaseRecord {
    Oid oid = InvalidOid;
    Oid owner = InvalidOid;
    NameData name{};
    int encoding = 0;
    model::Ids frozen;
    bool allows_connections = false;
};

// All but the names.
struct TableTraits {
    Oid relid = InvalidOid;
    model::TableFacts facts;
    float index_pages = 0;
    float cost_delay_ms = -1; // negative: the table has none of its own
    std::int32_t cost_limit = -1;
    float naptime = 0; // in seconds; 0: autovacuum's
    monitor::TableScope scope = monitor::TableScope::data;
    bool is_scheduled = true;
    bool is_partitioned = false;
};

// Offsets into the report's names. At 0 is the empty one.
struct PackedName {
    std::uint32_t schema = 0;
    std::uint32_t table = 0;
};

struct TableRecord {
    TableTraits traits;
    PackedName name;
    PackedName part_of;
    Oid partition_of = InvalidOid; // its direct parent
};

// The contents of one block of memory that holds no pointer.
struct CensusReport {
    struct Sizes {
        std::size_t databases = 0;
        std::size_t tables = 0;
        std::size_t temporary_tables = 0;
        std::size_t names = 0;
    };

    std::span<char> block;
    std::span<DatabaseRecord> databases; // by OID; the valid ones
    std::span<TableRecord> tables;       // by OID; those that autovacuum or the scheduler may take
    std::span<monitor::TemporaryTable> temporary_tables;
    std::span<char> names;

    static CensusReport allocate(const Sizes &sizes);
    static CensusReport in(std::span<char> block);
};

// These read the catalogs, in a transaction.
CensusReport list_databases();
CensusReport list_tables();

} // namespace parvac::daemon
