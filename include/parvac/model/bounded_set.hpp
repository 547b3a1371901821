// Finding room for a key in an array that never grows. The array is divided into groups, and a key
// can only be in the group that its hash names, so a search takes the same time at any size.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace parvac::model
{

// Large enough that hardly any group is full before the array is two thirds full.
inline constexpr std::size_t group_size = 128;

// The slot that has the key, or else the one of least worth, which the caller is to replace. A free
// slot must be worth less than any other. The array's size is a multiple of group_size.
template <typename Slot, typename HasKey, typename Worth>
Slot &slot_for(std::span<Slot> slots, std::uint32_t hash, const HasKey &has_key, const Worth &worth)
{
    const auto group = slots.subspan(hash % (slots.size() / group_size) * group_size, group_size);
    const auto found = std::ranges::find_if(group, has_key);
    return found != group.end() ? *found : *std::ranges::min_element(group, {}, worth);
}

} // namespace parvac::model
