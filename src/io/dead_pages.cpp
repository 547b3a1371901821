#include "parvac/io/dead_pages.hpp"
#include "parvac/pg/dead_items.hpp"

namespace parvac::io
{

void DeadPages::collect(void *dead_store, BlockNumber pages, std::size_t most_bytes)
{
    release();
    const std::size_t bytes = pages / 8 + 1;
    void *memory =
        bytes <= most_bytes ? palloc_extended(bytes, MCXT_ALLOC_ZERO | MCXT_ALLOC_NO_OOM) : nullptr;
    if (memory == nullptr)
        return;
    bits_ = {static_cast<std::uint8_t *>(memory), bytes};
    pg::for_each_dead_page(dead_store, [&](BlockNumber block, auto /*offsets*/) {
        if (block < pages)
            bits_[block / 8] |= 1 << (block % 8);
    });
}

void DeadPages::release()
{
    if (!bits_.empty())
        pfree(bits_.data());
    bits_ = {};
}

} // namespace parvac::io
