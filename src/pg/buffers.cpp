#include <algorithm>
#include <array>

#include "parvac/pg/buffers.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "catalog/pg_tablespace.h"
#include "executor/instrument.h"
#include "storage/buf_internals.h"
#include "storage/fd.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "utils/spccache.h"
}

namespace parvac::pg
{

RelationFile RelationFile::of(Relation relation)
{
#if PG_VERSION_NUM >= 160000
    return {relation->rd_locator, relation->rd_backend, RelationIsPermanent(relation)};
#else
    return {relation->rd_node, relation->rd_backend, RelationIsPermanent(relation)};
#endif
}

char *RelationFile::segment_path(BlockNumber segment) const
{
#if PG_VERSION_NUM >= 180000
    char *first = pstrdup(relpathbackend(locator, backend, MAIN_FORKNUM).str);
#else
    char *first = relpathbackend(locator, backend, MAIN_FORKNUM);
#endif
    if (segment == 0)
        return first;
    char *path = psprintf("%s.%u", first, segment);
    pfree(first);
    return path;
}

std::optional<int> RelationFile::shared_buffer_of(BlockNumber block) const
{
    if (backend >= 0)
        return std::nullopt;
    BufferTag tag;
#if PG_VERSION_NUM >= 160000
    InitBufferTag(&tag, &locator, MAIN_FORKNUM, block);
#else
    INIT_BUFFERTAG(tag, locator, MAIN_FORKNUM, block);
#endif
    const uint32 hash = BufTableHashCode(&tag);
    LWLock *partition = BufMappingPartitionLock(hash);
    LWLockAcquire(partition, LW_SHARED);
    const int buffer = BufTableLookup(&tag, hash);
    LWLockRelease(partition);
    return buffer >= 0 ? std::optional(buffer) : std::nullopt;
}

BlockNumber RelationFile::size() const
{
    return smgrnblocks(smgropen(locator, backend), MAIN_FORKNUM);
}

void RelationFile::load(BlockNumber block, BufferAccessStrategy ring) const
{
    ReleaseBuffer(
        ReadBufferWithoutRelcache(locator, MAIN_FORKNUM, block, RBM_NORMAL, ring, permanent));
}

bool data_bypasses_page_cache()
{
#if PG_VERSION_NUM >= 160000
    return (io_direct_flags & IO_DIRECT_DATA) != 0;
#else
    return false;
#endif
}

int maintenance_io_concurrency_of(Relation relation)
{
    // The server's own vacuum reads pg_tablespace only from 18 on, and so may not wait for it.
    constexpr std::array<Oid, 2> catalogs = {TableSpaceRelationId, TablespaceOidIndexId};
    std::size_t locked = 0;
    while (locked < catalogs.size() &&
           ConditionalLockRelationOid(catalogs[locked], AccessShareLock))
        locked++;
    const int concurrency =
        locked == catalogs.size()
            ? get_tablespace_maintenance_io_concurrency(relation->rd_rel->reltablespace)
            : maintenance_io_concurrency;
    while (locked > 0)
        UnlockRelationOid(catalogs[--locked], AccessShareLock);
    return concurrency;
}

std::int64_t pages_touched()
{
    return pages_read() + pgBufferUsage.shared_blks_hit + pgBufferUsage.local_blks_hit;
}

std::int64_t pages_read()
{
    return pgBufferUsage.shared_blks_read + pgBufferUsage.local_blks_read;
}

int64 *vacuum_report_hits()
{
#if PG_VERSION_NUM >= 180000
    return nullptr;
#else
    return &VacuumPageHit;
#endif
}

int scan_concurrency_of(Relation relation)
{
    return IsCatalogRelation(relation) ? effective_io_concurrency
                                       : maintenance_io_concurrency_of(relation);
}

int most_pinned_ahead([[maybe_unused]] int concurrency)
{
#if PG_VERSION_NUM >= 180000
    return std::min((concurrency + 1) * io_combine_limit, static_cast<int>(GetPinLimit()));
#else
    return 0;
#endif
}

BufferAccessStrategy make_vacuum_ring([[maybe_unused]] int pages)
{
#if PG_VERSION_NUM >= 160000
    return GetAccessStrategyWithSize(large_ring_kind, pages * (BLCKSZ / 1024));
#else
    return GetAccessStrategy(pages > 256 * 1024 / BLCKSZ ? large_ring_kind : BAS_VACUUM);
#endif
}

} // namespace parvac::pg
