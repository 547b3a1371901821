// Telling the kernel which pages of a relation will be read soon. That takes no process, pin or
// lock, and cannot change a result, so a call that fails is simply forgotten.
#pragma once

#include <cstdint>

#include "parvac/model/units.hpp"
#include "parvac/pg/buffers.hpp"

extern "C" {
#include "storage/fd.h"
}

namespace parvac::io
{

// Neighbours go into one call, of up to this many pages: the kernel may cut a longer one short.
inline constexpr BlockNumber pages_per_advice = 256 * 1024 / BLCKSZ;

// Whether advice is wanted for a relation of this size, and can do any good.
bool may_advise(Relation relation, BlockNumber pages);

// How many pages that cost reads from the disk.
double pages_read_for(model::Cost cost);

// How many pages to keep ahead of a scan that may spend at this rate.
std::int64_t window_for(model::Rate rate);

// Has a file of its own, since before 17 the server's advice takes one page at a time.
class Adviser
{
public:
    Adviser() = default;
    explicit Adviser(Relation relation) : relation_(pg::RelationFile::of(relation)) {}

    // Takes pages in ascending order. False for one that needs no advice.
    bool add(BlockNumber block);

    // Sends what add() has kept back to merge it.
    void flush();

    // Along an unbroken stretch the kernel reads ahead by itself, into larger pieces of memory that
    // are cheaper to copy and to write. So a fast vacuum leaves a long one to it, while it keeps
    // up. To be called with the page that is being read, before any add(). If this says false, the
    // kernel has fallen behind, and the pages from there on should be added again.
    bool follow(BlockNumber reading, model::Rate rate);

    // Raises no error.
    void close();

private:
    bool open_segment_of(BlockNumber block);
    bool is_cached(BlockNumber block);

    pg::RelationFile relation_;
    BlockNumber first_ = 0;
    BlockNumber count_ = 0;

    BlockNumber stretch_start_ = 0;
    BlockNumber stretch_end_ = 0;
    bool leaves_stretches_ = false;
    int kernel_credit_ = 8; // below 0, it is not relied on again

    BlockNumber segment_ = InvalidBlockNumber;
    File file_ = -1; // of that segment
};

} // namespace parvac::io
