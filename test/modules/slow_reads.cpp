// For LD_PRELOAD: every page that the server reads takes 2 ms, as on a network volume.

#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

namespace
{

template <typename Function, typename... Arguments>
ssize_t slowly(const char *name, Arguments... arguments)
{
    constexpr ssize_t page = 8192;
    const ssize_t bytes = reinterpret_cast<Function *>(dlsym(RTLD_NEXT, name))(arguments...);
    if (bytes >= page)
        usleep(2000 * (bytes / page));
    return bytes;
}

} // namespace

#pragma GCC visibility push(default)

extern "C" ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    return slowly<decltype(pread)>("pread", fd, buf, nbytes, offset);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t preadv(int fd, const iovec *buffers, int count, off_t offset)
{
    return slowly<decltype(preadv)>("preadv", fd, buffers, count, offset);
}

#pragma GCC visibility pop
