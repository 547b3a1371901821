// A B-tree asks about every TID of a leaf page in turn. It branches on each answer, which the
// processor cannot guess, so the lookups wait for their cache misses one after the other. This
// lookup has the cache fetch the bits for the whole page at its first question.
//
// The page is read only for these hints. Each answer comes from the TID that was asked about.
#pragma once

#include <cstdint>

#include "parvac/index/dead_lookup.hpp"

namespace parvac::vacuum
{

class LeafPrefetch
{
public:
    // The fastest lookup for the index, which may be the plain one. It may point to this object.
    DeadLookup lookup_for(Relation index, const DeadLookup &plain);

private:
    static bool is_dead(ItemPointer tid, void *self);
    bool is_dead_on_new_page(ItemPointer tid);

    model::DeadSet set_;
    std::uintptr_t page_ = 0; // the address of the page that was last asked about
};

} // namespace parvac::vacuum
