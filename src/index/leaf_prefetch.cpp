#include <span>

#include "parvac/index/leaf_prefetch.hpp"

extern "C" {
#include "access/nbtree.h"
#include "catalog/pg_am.h"
#include "storage/bufmgr.h"
}

namespace parvac::vacuum
{
namespace
{

using model::DeadSetForm;

// A smaller set stays in a core's own cache, beside the pages that pass through it.
constexpr std::size_t least_bytes = std::size_t{256} * 1024;

std::uintptr_t address_of(const void *pointer)
{
    return reinterpret_cast<std::uintptr_t>(pointer);
}

// Null for an address outside the shared buffers.
Page shared_page_at(const void *pointer)
{
    const std::uintptr_t number = (address_of(pointer) - address_of(BufferBlocks)) / BLCKSZ;
    return number < static_cast<std::uintptr_t>(NBuffers) ? BufferBlocks + number * BLCKSZ
                                                          : nullptr;
}

std::span<ItemPointerData> tids_of(IndexTuple tuple)
{
    if (BTreeTupleIsPosting(tuple))
        return {BTreeTupleGetPosting(tuple), BTreeTupleGetNPosting(tuple)};
    return {&tuple->t_tid, 1};
}

// The caller of the lookup has the page locked, and is about to read the same bytes.
void prefetch_leaf(const model::DeadSet &set, Page page)
{
    const OffsetNumber last = PageGetMaxOffsetNumber(page);
    for (OffsetNumber place = P_FIRSTDATAKEY(BTPageGetOpaque(page)); place <= last; place++) {
        const Item tuple = PageGetItem(page, PageGetItemId(page, place));
        for (ItemPointerData &tid : tids_of(reinterpret_cast<IndexTuple>(tuple)))
            set.prefetch_flat(ItemPointerGetBlockNumberNoCheck(&tid));
    }
}

bool contains(const model::DeadSet &set, ItemPointer tid)
{
    return set.contains<DeadSetForm::flat>(ItemPointerGetBlockNumberNoCheck(tid),
                                           ItemPointerGetOffsetNumberNoCheck(tid));
}

} // namespace

DeadLookup LeafPrefetch::lookup_for(Relation index, const DeadLookup &plain)
{
    if (index->rd_rel->relam != BTREE_AM_OID || RelationUsesLocalBuffers(index) ||
        plain.set == nullptr || plain.set->form() != DeadSetForm::flat ||
        plain.set->bytes() < least_bytes)
        return plain;

    elog(DEBUG1, "parvac prefetches the lookups of index \"%s\"", RelationGetRelationName(index));
    set_ = *plain.set;
    return {is_dead, this, &set_};
}

bool LeafPrefetch::is_dead(ItemPointer tid, void *self)
{
    auto &lookup = *static_cast<LeafPrefetch *>(self);
    if (address_of(tid) - lookup.page_ >= BLCKSZ) [[unlikely]]
        return lookup.is_dead_on_new_page(tid);
    return contains(lookup.set_, tid);
}

// Not inlined, so that the common path saves no registers.
pg_noinline bool LeafPrefetch::is_dead_on_new_page(ItemPointer tid)
{
    if (Page page = shared_page_at(tid)) {
        page_ = address_of(page);
        prefetch_leaf(set_, page);
    }
    return contains(set_, tid);
}

} // namespace parvac::vacuum
