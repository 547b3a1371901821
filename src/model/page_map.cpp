#include "parvac/model/page_map.hpp"

#include <algorithm>

namespace parvac::model
{
namespace
{

// Calls visit(stretch, pages) for each stretch that has pages in the range.
template <typename Visit>
void for_each_part(PageCount from, PageCount to, PageCount length, const Visit &visit)
{
    while (from < to) {
        const PageCount end = std::min(to, (from / length + 1) * length);
        visit(from / length, static_cast<double>(end - from));
        from = end;
    }
}

} // namespace

PageMap::PageMap(PageCount pages) : pages_(pages), length_(pages / most_stretches + 1) {}

void PageMap::spread(PageCount from, PageCount to, double amount)
{
    to = std::min(to, pages_);
    for_each_part(from, to, length_, [&](PageCount stretch, double pages) {
        const auto length = static_cast<double>(std::min(length_, pages_ - stretch * length_));
        per_page_[stretch] += amount * pages / static_cast<double>(to - from) / length;
    });
}

double PageMap::between(PageCount from, PageCount to) const
{
    double sum = 0;
    for_each_part(from, std::min(to, pages_), length_,
                  [&](PageCount stretch, double pages) { sum += per_page_[stretch] * pages; });
    return sum;
}

} // namespace parvac::model
