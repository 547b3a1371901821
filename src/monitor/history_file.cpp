#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <optional>

#include <sys/stat.h>
#include <unistd.h>

#include "parvac/monitor/history_file.hpp"

extern "C" {
#include "mb/pg_wchar.h"
#include "pgstat.h"
#include "port/pg_crc32c.h"
#include "storage/fd.h"
#include "utils/memutils.h"
}

namespace parvac::monitor
{
namespace
{

constexpr const char *path = PGSTAT_STAT_PERMANENT_DIRECTORY "/parvac.stat";
constexpr const char *temporary_path = PGSTAT_STAT_PERMANENT_DIRECTORY "/parvac.stat.tmp";
constexpr const char *rejected_path = PGSTAT_STAT_PERMANENT_DIRECTORY "/parvac.stat.bad";

constexpr std::array<char, 8> magic = {'p', 'a', 'r', 'v', 'a', 'c'};
constexpr std::uint32_t version = 2;

static_assert(sizeof(RunRecord) == 104 + 5 * NAMEDATALEN && sizeof(IndexRecord) == 48 + NAMEDATALEN,
              "a change to the records needs a new version, and a reader for the old one");

struct FileHeader {
    std::array<char, 8> magic;
    std::uint32_t version;
    std::uint32_t name_length;
    std::int64_t last_run_id;
    std::uint64_t runs;
};

struct RunRecordVersion1 {
    std::int64_t run_id;
    TimestampTz started_at;
    NameData database;
    NameData schema;
    NameData table;
    Oid relid;
    std::uint16_t encoding;
    std::uint16_t is_autovacuum;
    model::Duration elapsed;
    model::Duration asleep;
    std::int64_t cost;
    std::int32_t index_passes;
    std::int32_t workers_planned;
    std::int32_t workers_launched;
    model::Outcome outcome;
    model::SerialReason serial_reason;
    model::Limit limited_by;
    std::uint8_t unused;
};

static_assert(sizeof(RunRecordVersion1) == 64 + 3 * NAMEDATALEN);

RunRecord upgraded(const RunRecordVersion1 &old)
{
    RunRecord run;
    run.identity.run_id = old.run_id;
    run.identity.started_at = old.started_at;
    run.identity.database = old.database;
    run.identity.schema = old.schema;
    run.identity.table = old.table;
    run.identity.relid = old.relid;
    run.identity.encoding = old.encoding;
    run.identity.kind =
        old.is_autovacuum != 0 ? model::RunKind::autovacuum : model::RunKind::manual;
    run.elapsed = old.elapsed;
    run.asleep = old.asleep;
    run.cost = old.cost;
    run.index_passes = old.index_passes;
    run.workers_planned = old.workers_planned;
    run.workers_launched = old.workers_launched;
    run.outcome = old.outcome;
    run.serial_reason = old.serial_reason;
    run.limited_by = old.limited_by;
    return run;
}

// Every part is a multiple of 8 bytes long, so all are aligned in a palloc'd copy.
struct Reader {
    std::span<const char> rest;

    template <typename T> const T *take(std::uint64_t count = 1)
    {
        if (count > rest.size() / sizeof(T))
            return nullptr;
        const auto *start = reinterpret_cast<const T *>(rest.data());
        rest = rest.subspan(count * sizeof(T));
        return start;
    }

    std::optional<RunRecord> take_run(std::uint32_t file_version)
    {
        if (file_version == 1) {
            const auto *old = take<RunRecordVersion1>();
            return old != nullptr ? std::optional(upgraded(*old)) : std::nullopt;
        }
        const auto *run = take<RunRecord>();
        return run != nullptr ? std::optional(*run) : std::nullopt;
    }
};

bool is_terminated(const NameData &name)
{
    return name.data[NAMEDATALEN - 1] == '\0';
}

// An immediate shutdown can save a record that was half written, under a correct checksum.
bool is_sane(const PastRun &past)
{
    const RunIdentity &identity = past.run.identity;
    return is_terminated(identity.database) && is_terminated(identity.schema) &&
           is_terminated(identity.table) && is_terminated(identity.owner_schema) &&
           is_terminated(identity.owner) && PG_VALID_BE_ENCODING(identity.encoding) &&
           std::ranges::all_of(past.indexes, is_terminated, &IndexRecord::name);
}

template <typename Visit>
bool for_each_run(Reader reader, const FileHeader &header, const Visit &visit)
{
    for (std::uint64_t i = 0; i < header.runs; i++) {
        const std::optional<RunRecord> run = reader.take_run(header.version);
        const auto *index_count = reader.take<std::uint64_t>();
        if (!run || index_count == nullptr)
            return false;
        const auto *indexes = reader.take<IndexRecord>(*index_count);
        if (indexes == nullptr)
            return false;
        const PastRun past{*run, {indexes, *index_count}};
        if (!is_sane(past))
            return false;
        visit(past);
    }
    return reader.rest.size() == sizeof(pg_crc32c);
}

bool checksum_matches(std::span<const char> contents)
{
    const std::size_t length = contents.size() - sizeof(pg_crc32c);
    pg_crc32c computed = 0;
    INIT_CRC32C(computed);
    COMP_CRC32C(computed, contents.data(), length);
    FIN_CRC32C(computed);
    return std::memcmp(&computed, contents.data() + length, sizeof computed) == 0;
}

// Returns null, or else what is wrong with the contents.
const char *restore_from(std::span<const char> contents, void (*restore)(const PastRun &),
                         std::int64_t &last_run_id)
{
    Reader reader{contents};
    const auto *header = reader.take<FileHeader>();
    if (header == nullptr || header->magic != magic)
        return "It is not a parvac history file.";
    if (header->version < 1 || header->version > version || header->name_length != NAMEDATALEN)
        return "It has a format version that this parvac does not know.";
    if (!checksum_matches(contents) || !for_each_run(reader, *header, [](const PastRun &) {}))
        return "It is damaged.";

    for_each_run(reader, *header, restore);
    last_run_id = header->last_run_id;
    return nullptr;
}

// The whole file, palloc'd; or null data, with errno set.
std::span<char> read_whole_file()
{
    FILE *file = AllocateFile(path, PG_BINARY_R);
    if (file == nullptr)
        return {};

    std::span<char> contents;
    struct stat status = {};
    if (fstat(fileno(file), &status) == 0) {
        // Anything longer is no history, and will be found damaged.
        const auto size = std::min<std::size_t>(status.st_size, MaxAllocSize);
        auto *bytes = static_cast<char *>(palloc_extended(size, MCXT_ALLOC_NO_OOM));
        if (bytes != nullptr)
            contents = {bytes, fread(bytes, 1, size, file)};
    }
    const int saved_errno = errno;
    FreeFile(file);
    errno = saved_errno;
    return contents;
}

bool write_contents(FILE *file, std::uint64_t run_count, std::int64_t last_run_id)
{
    pg_crc32c checksum = 0;
    INIT_CRC32C(checksum);
    const auto put = [&](const void *bytes, std::size_t length) {
        COMP_CRC32C(checksum, bytes, length);
        return fwrite(bytes, 1, length, file) == length;
    };

    const FileHeader header{magic, version, NAMEDATALEN, last_run_id, run_count};
    bool written = put(&header, sizeof header);
    HistoryReader history(HistoryReader::Detail::runs_and_indexes);
    while (const PastRun *past = history.next()) {
        const std::uint64_t index_count = past->indexes.size();
        written = written && put(&past->run, sizeof past->run) &&
                  put(&index_count, sizeof index_count) &&
                  (index_count == 0 || put(past->indexes.data(), past->indexes.size_bytes()));
    }
    FIN_CRC32C(checksum);
    return written && fwrite(&checksum, sizeof checksum, 1, file) == 1;
}

} // namespace

void write_history_file(std::uint64_t run_count, std::int64_t last_run_id)
{
    FILE *file = AllocateFile(temporary_path, PG_BINARY_W);
    const bool written = file != nullptr && write_contents(file, run_count, last_run_id);
    if (file == nullptr || FreeFile(file) != 0 || !written) {
        ereport(WARNING, errcode_for_file_access(),
                errmsg("could not write parvac's history file \"%s\": %m", temporary_path));
        unlink(temporary_path);
        return;
    }
    (void)durable_rename(temporary_path, path, WARNING);
}

std::int64_t take_history_file(void (*restore)(const PastRun &))
{
    const std::span<char> contents = read_whole_file();
    if (contents.data() == nullptr) {
        if (errno != ENOENT)
            ereport(WARNING, errcode_for_file_access(),
                    errmsg("could not read parvac's history file \"%s\": %m", path));
        return 0;
    }

    std::int64_t last_run_id = 0;
    if (const char *fault = restore_from(contents, restore, last_run_id)) {
        const bool kept = rename(path, rejected_path) == 0;
        ereport(WARNING, errcode(ERRCODE_CONFIG_FILE_ERROR),
                errmsg("ignoring parvac's history file \"%s\"", path), errdetail("%s", fault),
                kept ? errhint("It has been renamed to \"%s\".", rejected_path) : 0);
    } else {
        unlink(path);
    }
    pfree(contents.data());
    return last_run_id;
}

} // namespace parvac::monitor
