// Keeps the kernel reading the heap pages that the vacuum comes to next.
//
// The window counts pages to be read, however far apart they lie. After each batch of them a mark
// is left, and each mark that the vacuum passes makes room for another batch:
//
//   pages to read   ..x....xx..x...x.x......x..xx....x...x..
//                        ^ vacuum   ^ mark       ^ mark  ^ next
#pragma once

#include <array>

#include "parvac/io/advice.hpp"
#include "parvac/io/dead_pages.hpp"
#include "parvac/pg/progress.hpp"
#include "parvac/pg/vacuum.hpp"

namespace parvac::io
{

class HeapPrefetch
{
public:
    // Without this call, the others do nothing.
    void begin(Relation table, const VacuumParams &params, const DeadPages &dead_pages);

    [[nodiscard]] bool is_on() const { return table_ != nullptr; }

    // To be called at each delay point that has no buffer locked.
    void advance(model::Rate rate);

    // The next advance starts afresh. Closes the file, and raises no error.
    void pause();

private:
    // Returns the number of pages, which is less than a batch at the limit.
    BlockNumber advise_batch(const pg::HeapPosition &position, BlockNumber limit, Buffer &map);
    bool is_skipped(BlockNumber block, const pg::HeapPosition &position, Buffer &map) const;

    Relation table_ = nullptr;
    const DeadPages *dead_pages_ = nullptr;
    std::uint8_t skipped_if_ = 0; // the bit in the visibility map that lets the scan skip a page
    Adviser adviser_;

    pg::HeapPass pass_ = pg::HeapPass::none;
    BlockNumber next_ = 0;
    BlockNumber gap_ = 0; // skippable pages just before the next
    std::array<BlockNumber, 512> marks_{};
    std::uint64_t marks_left_ = 0;
    std::uint64_t marks_passed_ = 0;
};

} // namespace parvac::io
