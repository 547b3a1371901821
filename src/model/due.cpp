#include <array>

#include "parvac/model/due.hpp"

namespace parvac::model
{

const char *name_of(Reason reason)
{
    constexpr std::array<const char *, 6> names = {nullptr,     "wraparound", "multixact",
                                                   "dead rows", "inserts",    "analyze"};
    const auto index = static_cast<std::size_t>(reason);
    return index < names.size() ? names[index] : nullptr;
}

} // namespace parvac::model
