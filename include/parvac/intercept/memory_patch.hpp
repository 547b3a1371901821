// Writing to data of the running executable that is read-only or private. Uses no server header.
#pragma once

#include <cstdint>
#include <span>

#include <link.h>

namespace parvac::intercept
{

// The executable as the dynamic loader mapped it.
struct Executable {
    std::uintptr_t base = 0;
    std::span<const ElfW(Phdr)> segments;

    static Executable find();

    // The segment of this type that holds the address, or null.
    [[nodiscard]] const ElfW(Phdr) * segment_at(std::uintptr_t address, unsigned type) const;
};

// Stores value in a slot of the executable, and leaves the page's protection as it was. Returns
// null, or else why nothing was changed.
const char *patch_pointer(void *slot, void *value);

// The variable that a function of the executable does nothing but return, found by reading its
// first instructions, and proven by a call. Null if they are not as expected.
bool *find_flag_of(bool (*getter)());

} // namespace parvac::intercept
