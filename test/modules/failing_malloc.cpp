// For LD_PRELOAD: a process has memory for one string of 777,777 bytes, and for no copy of it. The
// server gives a string of that size an allocation of its own.
#include <cerrno>
#include <cstddef>

// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,*-identifier-naming)
extern "C" void *__libc_malloc(std::size_t size);

extern "C" [[gnu::visibility("default")]] void *malloc(std::size_t size) noexcept
{
    constexpr std::size_t length = 777'777;
    constexpr std::size_t most_overhead = 256;
    static int requests = 0;
    if (size >= length && size < length + most_overhead && ++requests == 2) {
        errno = ENOMEM;
        return nullptr;
    }
    return __libc_malloc(size);
}
