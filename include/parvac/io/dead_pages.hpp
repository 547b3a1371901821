// The pages that the second pass over the heap will visit, a bit each. A copy, because the server's
// store of dead TIDs may be freed at any moment after the index pass.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "parvac/pg/server.hpp"

namespace parvac::io
{

class DeadPages
{
public:
    // Stays empty if that takes more memory than is allowed or can be had.
    void collect(void *dead_store, BlockNumber pages, std::size_t most_bytes);
    void release();

    [[nodiscard]] bool contains(BlockNumber block) const
    {
        return block / 8 < bits_.size() && (bits_[block / 8] >> (block % 8) & 1) != 0;
    }

private:
    std::span<std::uint8_t> bits_;
};

} // namespace parvac::io
