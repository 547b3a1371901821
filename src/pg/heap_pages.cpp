#include "parvac/pg/heap_pages.hpp"
#include "parvac/pg/vacuum.hpp"

extern "C" {
#include "commands/progress.h"
#include "pgstat.h"
#include "storage/smgr.h"
}

namespace parvac::pg
{

HeapPosition HeapPosition::current()
{
    if (!pgstat_track_activities || MyBEEntry == nullptr ||
        MyBEEntry->st_progress_command != PROGRESS_COMMAND_VACUUM)
        return {};

    const auto block = [](int column) {
        return static_cast<BlockNumber>(MyBEEntry->st_progress_param[column]);
    };
    const BlockNumber end = block(PROGRESS_VACUUM_TOTAL_HEAP_BLKS);
    switch (MyBEEntry->st_progress_param[PROGRESS_VACUUM_PHASE]) {
    case PROGRESS_VACUUM_PHASE_SCAN_HEAP:
        return {HeapPass::scan, block(PROGRESS_VACUUM_HEAP_BLKS_SCANNED), end};
    case PROGRESS_VACUUM_PHASE_VACUUM_HEAP:
        return {HeapPass::vacuum, block(PROGRESS_VACUUM_HEAP_BLKS_VACUUMED), end};
    default:
        return {};
    }
}

HeapFile HeapFile::of(Relation table)
{
    Assert(!RelationUsesLocalBuffers(table));
#if PG_VERSION_NUM >= 160000
    return {table->rd_locator, RelationIsPermanent(table)};
#else
    return {table->rd_node, RelationIsPermanent(table)};
#endif
}

BlockNumber HeapFile::size() const
{
#if PG_VERSION_NUM >= 170000
    return smgrnblocks(smgropen(locator, INVALID_PROC_NUMBER), MAIN_FORKNUM);
#else
    return smgrnblocks(smgropen(locator, InvalidBackendId), MAIN_FORKNUM);
#endif
}

void HeapFile::load(BlockNumber block, BufferAccessStrategy ring) const
{
    ReleaseBuffer(
        ReadBufferWithoutRelcache(locator, MAIN_FORKNUM, block, RBM_NORMAL, ring, permanent));
}

std::array<BufferAccessStrategy, 2> make_longer_ring(int size, [[maybe_unused]] int more_pages)
{
#if PG_VERSION_NUM >= 160000
    BufferAccessStrategy ring = size > 0 ? make_ring(size + more_pages) : nullptr;
    return {ring, ring};
#else
    Assert(more_pages * BLCKSZ <= 256 * 1024);
    return {make_ring(size), make_ring(size)};
#endif
}

} // namespace parvac::pg
