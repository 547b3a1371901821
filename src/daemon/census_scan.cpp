// The catalog scans of a census. Each catalog is read once and then unlocked, and no table is
// opened. The scans share no snapshot, so any OID may lead nowhere.
#include <algorithm>
#include <cstring>

#include "parvac/daemon/census_report.hpp"
#include "parvac/options/table_label.hpp"
#include "parvac/pg/autovacuum.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/reloptions.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_database.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "lib/stringinfo.h"
}

namespace parvac::daemon
{
namespace
{

constexpr std::size_t most_temporary_tables = 16;

template <typename T> class GrowingArray
{
public:
    GrowingArray() { initStringInfo(&bytes_); }

    void add(const T &item) { add(std::span(&item, 1)); }
    void add(std::span<const T> more)
    {
        appendBinaryStringInfoNT(&bytes_, reinterpret_cast<const char *>(more.data()),
                                 static_cast<int>(more.size_bytes()));
    }

    [[nodiscard]] std::span<T> items() const
    {
        return {reinterpret_cast<T *>(bytes_.data), bytes_.len / sizeof(T)};
    }

private:
    StringInfoData bytes_{};
};

template <typename T> T *find_oid(std::span<T> sorted, Oid oid)
{
    const auto found = std::ranges::lower_bound(sorted, oid, {}, &T::oid);
    return found != sorted.end() && found->oid == oid ? &*found : nullptr;
}

template <typename Form, typename Visit> void scan_catalog(Oid oid, const Visit &visit)
{
    Relation catalog = table_open(oid, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(catalog, 0, nullptr);
    while (HeapTuple row = heap_getnext(scan, ForwardScanDirection))
        visit(*reinterpret_cast<Form *>(GETSTRUCT(row)), row, RelationGetDescr(catalog));
    table_endscan(scan);
    table_close(catalog, AccessShareLock);
}

struct Schema {
    Oid oid;
    std::uint32_t name;
};

struct Index {
    Oid oid;
    float pages;
};

struct Table {
    Oid oid = InvalidOid;
    Oid schema = InvalidOid;
    Oid toast_table = InvalidOid;
    Oid parent = InvalidOid; // of a partition or TOAST table
    char kind = 0;
    bool is_partition = false;
    bool has_options = false;
    std::uint32_t name = 0;
    std::optional<double> naptime;
    std::optional<bool> is_scheduled;
    TableTraits traits;
};

void read_options(Table &table, HeapTuple row, TupleDesc descriptor)
{
    auto *options = reinterpret_cast<StdRdOptions *>(extractRelOptions(row, descriptor, nullptr));
    if (options == nullptr)
        return;
    table.has_options = true;
    pg::apply_options(table.traits.facts, options->autovacuum);
    table.traits.cost_delay_ms = static_cast<float>(options->autovacuum.vacuum_cost_delay);
    table.traits.cost_limit = options->autovacuum.vacuum_cost_limit;
    if (options->user_catalog_table)
        table.traits.scope = monitor::TableScope::catalog;
    pfree(options);
}

// Autovacuum gives a TOAST table without any options those of its table.
void inherit_options(TableTraits &toast, const TableTraits &owner)
{
    toast.facts.options = owner.facts.options;
    toast.facts.enabled = owner.facts.enabled;
    toast.cost_delay_ms = owner.cost_delay_ms;
    toast.cost_limit = owner.cost_limit;
}

class TableScan
{
public:
    CensusReport run()
    {
        names_.add('\0');
        read_classes();
        read_schemas();
        read_indexes();
        read_partitions();
        link_toast_tables();
        read_labels();
        inherit_from_partitions();
        return report();
    }

private:
    std::uint32_t add_name(const NameData &name)
    {
        const auto offset = static_cast<std::uint32_t>(names_.items().size());
        names_.add(std::span(NameStr(name), std::strlen(NameStr(name)) + 1));
        return offset;
    }

    void add_table(const FormData_pg_class &form, HeapTuple row, TupleDesc descriptor)
    {
        Table table;
        table.oid = table.traits.relid = form.oid;
        table.schema = form.relnamespace;
        table.toast_table = form.reltoastrelid;
        table.kind = form.relkind;
        table.is_partition = form.relispartition;
        table.name = add_name(form.relname);
        table.traits.facts = pg::facts_of(form);
        if (IsCatalogRelationOid(form.oid))
            table.traits.scope =
                form.relisshared ? monitor::TableScope::shared : monitor::TableScope::catalog;
        table.traits.is_partitioned = form.relkind == RELKIND_PARTITIONED_TABLE;
        if (table.traits.is_partitioned) {
            table.traits.facts.pages = 0;
        } else if (form.relkind != RELKIND_FOREIGN_TABLE) {
            read_options(table, row, descriptor);
            // The ledger would not see another access method's vacuum.
            table.traits.is_scheduled = form.relam == HEAP_TABLE_AM_OID;
        }
        tables_.add(table);
    }

    void read_classes()
    {
        scan_catalog<FormData_pg_class>(RelationRelationId, [&](const auto &form, HeapTuple row,
                                                                TupleDesc descriptor) {
            if (form.relpersistence == RELPERSISTENCE_TEMP)
                has_temporary_tables_ = true;
            else if (form.relkind == RELKIND_INDEX)
                indexes_.add({form.oid, static_cast<float>(form.relpages)});
            else if (RELKIND_HAS_TABLE_AM(form.relkind) || form.relkind == RELKIND_FOREIGN_TABLE ||
                     form.relkind == RELKIND_PARTITIONED_TABLE)
                add_table(form, row, descriptor);
        });
        std::ranges::sort(tables_.items(), {}, &Table::oid);
        std::ranges::sort(indexes_.items(), {}, &Index::oid);
    }

    void read_schemas()
    {
        scan_catalog<FormData_pg_namespace>(NamespaceRelationId, [&](const auto &form, auto...) {
            schemas_.add({form.oid, add_name(form.nspname)});
        });
        std::ranges::sort(schemas_.items(), {}, &Schema::oid);
    }

    void read_indexes()
    {
        scan_catalog<FormData_pg_index>(IndexRelationId, [&](const auto &form, auto...) {
            Table *table = find_table(form.indrelid);
            const Index *index = find_oid(indexes_.items(), form.indexrelid);
            if (table != nullptr && index != nullptr)
                table->traits.index_pages += index->pages;
        });
    }

    void read_partitions()
    {
        if (std::ranges::none_of(tables_.items(), &Table::is_partition))
            return;
        scan_catalog<FormData_pg_inherits>(InheritsRelationId, [&](const auto &form, auto...) {
            Table *table = find_table(form.inhrelid);
            if (table != nullptr && table->is_partition)
                table->parent = form.inhparent;
        });
    }

    void link_toast_tables()
    {
        for (const Table &owner : tables_.items()) {
            if (Table *toast = find_table(owner.toast_table)) {
                toast->parent = owner.oid;
                if (!toast->has_options)
                    inherit_options(toast->traits, owner.traits);
            }
        }
    }

    void read_labels()
    {
        const List *labeled = options::labeled_tables();
        for (int i = 0; i < list_length(labeled); i++) {
            Table *table = find_table(list_nth_oid(labeled, i));
            if (const auto values =
                    table != nullptr ? options::read_label(table->oid) : std::nullopt) {
                table->naptime = values->naptime;
                table->is_scheduled = values->scheduled;
            }
        }
        for (Table &table : tables_.items()) {
            table.traits.naptime = static_cast<float>(nearest(table, &Table::naptime).value_or(0));
            if (!nearest(table, &Table::is_scheduled).value_or(true))
                table.traits.is_scheduled = false;
        }
    }

    template <typename T>
    [[nodiscard]] std::optional<T> nearest(const Table &start,
                                           std::optional<T> Table::*option) const
    {
        const Table *table = &start;
        while (table != nullptr && !(table->*option))
            table = find_table(table->parent);
        return table != nullptr ? table->*option : std::nullopt;
    }

    void inherit_from_partitions()
    {
        for (const Table &leaf : tables_.items()) {
            if (!leaf.is_partition || leaf.traits.is_partitioned)
                continue;
            for (Table *above = find_table(leaf.parent); above != nullptr;
                 above = find_table(above->parent)) {
                model::TableFacts &facts = above->traits.facts;
                facts.pages =
                    std::min<int64>(int64{facts.pages} + leaf.traits.facts.pages, PG_INT32_MAX);
                // That would read from another server.
                if (leaf.kind == RELKIND_FOREIGN_TABLE)
                    facts.can_be_analyzed = false;
            }
        }
    }

    [[nodiscard]] Table *find_table(Oid oid) const { return find_oid(tables_.items(), oid); }

    // A TOAST table's table, or a partition's topmost parent.
    [[nodiscard]] const Table *whole_of(const Table &part) const
    {
        const Table *whole = find_table(part.parent);
        while (whole != nullptr && part.is_partition && find_table(whole->parent) != nullptr)
            whole = find_table(whole->parent);
        return whole;
    }

    [[nodiscard]] PackedName name_of(const Table *table) const
    {
        const Schema *schema =
            table != nullptr ? find_oid(schemas_.items(), table->schema) : nullptr;
        return schema != nullptr ? PackedName{schema->name, table->name} : PackedName{};
    }

    [[nodiscard]] CensusReport report() const
    {
        const auto is_listed = [&](const Table &table) {
            return table.kind != RELKIND_FOREIGN_TABLE && name_of(&table).table != 0;
        };
        std::span<const monitor::TemporaryTable> temporary;
        if (has_temporary_tables_)
            temporary = monitor::local_temporary_tables();
        temporary = temporary.first(std::min(temporary.size(), most_temporary_tables));

        const CensusReport report = CensusReport::allocate({
            .tables = static_cast<std::size_t>(std::ranges::count_if(tables_.items(), is_listed)),
            .temporary_tables = temporary.size(),
            .names = names_.items().size(),
        });
        auto record = report.tables.begin();
        for (const Table &table : tables_.items()) {
            if (is_listed(table))
                *record++ = {table.traits, name_of(&table), name_of(whole_of(table)),
                             table.is_partition ? table.parent : InvalidOid};
        }
        std::ranges::copy(temporary, report.temporary_tables.begin());
        std::ranges::copy(names_.items(), report.names.begin());
        return report;
    }

    GrowingArray<Table> tables_;
    GrowingArray<Index> indexes_;
    GrowingArray<Schema> schemas_;
    GrowingArray<char> names_;
    bool has_temporary_tables_ = false;
};

} // namespace

CensusReport list_databases()
{
    GrowingArray<DatabaseRecord> found;
    scan_catalog<FormData_pg_database>(DatabaseRelationId, [&](const auto &form, auto...) {
        // What an interrupted DROP DATABASE leaves. Early minor releases have no name for it.
        constexpr int invalid_database = -2;
        if (form.datconnlimit != invalid_database)
            found.add({form.oid, form.datdba, form.datname, form.encoding,
                       model::Ids{form.datfrozenxid, form.datminmxid}, form.datallowconn});
    });
    std::ranges::sort(found.items(), {}, &DatabaseRecord::oid);

    const CensusReport report = CensusReport::allocate({.databases = found.items().size()});
    std::ranges::copy(found.items(), report.databases.begin());
    return report;
}

CensusReport list_tables()
{
    return TableScan().run();
}

} // namespace parvac::daemon
