#include "parvac/model/page_map.hpp"

#include "seeded.hpp"

namespace parvac::model
{
namespace
{

TEST(PageMap, IsExactForASmallTable)
{
    PageMap map(100);
    map.spread(10, 20, 5);
    EXPECT_EQ(map.between(0, 10), 0);
    EXPECT_DOUBLE_EQ(map.between(12, 16), 2);
    EXPECT_EQ(map.between(20, 1000), 0);
    EXPECT_EQ(map.between(20, 10), 0);
}

TEST(PageMap, KeepsAnAmountWholeAndNearItsPlace)
{
    test::for_many_cases(500, [](test::Random &random) {
        const auto pages = static_cast<PageCount>(random.magnitude(1, UINT32_MAX));
        const auto from = random.between<PageCount>(0, pages - 1);
        const auto to = random.between<PageCount>(from + 1, pages + 10);
        PageMap map(pages);
        map.spread(from, to, 1000);

        const PageCount length = map.stretch_length();
        EXPECT_NEAR(map.total(), 1000, 1e-6);
        EXPECT_NEAR(map.between(from - std::min(from, length), to + length), 1000, 1e-6);
        const auto cut = random.between<PageCount>(0, pages);
        EXPECT_NEAR(map.between(0, cut) + map.between(cut, pages), 1000, 1e-6);
    });
}

} // namespace
} // namespace parvac::model
