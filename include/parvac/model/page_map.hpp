// How an amount, such as the pages to be read, is spread over a table of any size.
#pragma once

#include <array>
#include <cstdint>

namespace parvac::model
{

// Also a place in a table. Wider than a block number, so that sums cannot overflow.
using PageCount = std::uint64_t;

// Knows the amount for each stretch of the table, and takes it to be even within one.
class PageMap
{
public:
    static constexpr PageCount most_stretches = 256;

    explicit PageMap(PageCount pages = 0);

    [[nodiscard]] PageCount pages() const { return pages_; }
    [[nodiscard]] PageCount stretch_length() const { return length_; }

    // Ranges leave out their end, and whatever lies beyond the table.
    void spread(PageCount from, PageCount to, double amount);
    [[nodiscard]] double between(PageCount from, PageCount to) const;
    [[nodiscard]] double total() const { return between(0, pages_); }

private:
    PageCount pages_;
    PageCount length_;
    std::array<double, most_stretches> per_page_{};
};

} // namespace parvac::model
