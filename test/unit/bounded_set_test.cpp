#include "parvac/model/bounded_set.hpp"

#include <array>

#include <gtest/gtest.h>

namespace parvac::model
{
namespace
{

// A key is its own hash and worth, and 0 is a free slot.
using Slots = std::array<std::uint32_t, 2 * group_size>;

void insert(Slots &slots, std::uint32_t key)
{
    slot_for(
        std::span<std::uint32_t>(slots), key, [&](std::uint32_t slot) { return slot == key; },
        [](std::uint32_t slot) { return slot; }) = key;
}

TEST(BoundedSet, KeepsEachKeyOnceWhileThereIsRoom)
{
    Slots slots{};
    for (std::uint32_t key = 1; key <= slots.size(); key++) {
        insert(slots, key);
        insert(slots, key);
    }
    for (std::uint32_t key = 1; key <= slots.size(); key++)
        EXPECT_EQ(std::ranges::count(slots, key), 1) << key;
}

TEST(BoundedSet, ReplacesTheLeastOfAFullGroup)
{
    Slots slots{};
    for (std::uint32_t key = slots.size(); key > 0; key--)
        insert(slots, key);
    insert(slots, 1000);
    EXPECT_EQ(std::ranges::count(slots, 1000), 1);
    EXPECT_EQ(std::ranges::count(slots, 2), 0);
    EXPECT_EQ(std::ranges::count(slots, 1), 1) << "it is in the other group";
}

} // namespace
} // namespace parvac::model
