// For LD_PRELOAD: a disk that keeps a record, and on which a page is at hand only if it was advised
// since it was last read. Files in the data directory control it:
//
//   disk.trace    gets a line "PID EVENT INODE BLOCK COUNT" for each call. EVENT is "read", or
//                 "advice" for parvac's, which alone comes through a read-only descriptor.
//   disk.slow     each page that is not at hand takes half a millisecond; else all are at hand
//   advice.fail   advice fails, and has no effect
//   read.fail     holds "INODE BLOCK": reading that page fails
//   read.stall    likewise: reading it waits until the file is gone, and is traced as "stall"
//   read.spare    the next read that would fail or stall removes this file instead

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "pg_config.h"

namespace
{

constexpr useconds_t latency_per_page = 500;

struct Pages {
    std::uint64_t inode = 0;
    std::uint64_t first = 0;
    std::uint64_t count = 0;

    static Pages of(int file, off_t offset, std::size_t bytes)
    {
        struct stat status = {};
        fstat(file, &status);
        return {status.st_ino, static_cast<std::uint64_t>(offset / BLCKSZ), bytes / BLCKSZ};
    }
};

// Shared by all of the postmaster's children: on 18, an I/O worker reads what another advised.
using Marks = std::array<std::atomic<bool>, std::size_t{1} << 24>;
Marks *marks;

[[gnu::constructor]] void map_marks()
{
    void *memory =
        mmap(nullptr, sizeof(Marks), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        std::abort();
    marks = static_cast<Marks *>(memory);
}

// Returns how many of the pages were not at hand before.
unsigned mark_at_hand(const Pages &pages, bool at_hand)
{
    constexpr std::uint64_t file_stride = 2'654'435'761;
    unsigned missing = 0;
    for (std::uint64_t block = pages.first; block < pages.first + pages.count; block++) {
        std::atomic<bool> &mark = (*marks)[(pages.inode * file_stride + block) % marks->size()];
        missing += mark.exchange(at_hand) ? 0 : 1;
    }
    return missing;
}

bool is_armed(const char *trigger)
{
    return access(trigger, F_OK) == 0;
}

void trace(const char *event, const Pages &pages)
{
    const int file = open("disk.trace", O_WRONLY | O_APPEND);
    if (file < 0)
        return;
    dprintf(file, "%d %s %lu %lu %lu\n", getpid(), event, pages.inode, pages.first, pages.count);
    close(file);
}

bool springs(const char *trap, const Pages &pages)
{
    const int file = open(trap, O_RDONLY);
    if (file < 0)
        return false;
    std::array<char, 64> text{};
    const bool is_set = read(file, text.data(), text.size() - 1) > 0;
    close(file);

    char *rest = nullptr;
    const std::uint64_t inode = std::strtoull(text.data(), &rest, 10);
    const std::uint64_t block = std::strtoull(rest, nullptr, 10);
    return is_set && inode == pages.inode && block >= pages.first &&
           block < pages.first + pages.count && unlink("read.spare") != 0;
}

ssize_t read_pages(int file, std::span<const iovec> buffers, off_t offset)
{
    std::size_t bytes = 0;
    for (const iovec &buffer : buffers)
        bytes += buffer.iov_len;

    if (const Pages pages = Pages::of(file, offset, bytes); pages.count > 0) {
        if (springs("read.fail", pages)) {
            errno = EIO;
            return -1;
        }
        if (springs("read.stall", pages)) {
            trace("stall", pages);
            while (is_armed("read.stall"))
                usleep(1000);
        }
        trace("read", pages);
        if (const unsigned missing = mark_at_hand(pages, false);
            missing > 0 && is_armed("disk.slow"))
            usleep(missing * latency_per_page);
    }
    return syscall(SYS_preadv, file, buffers.data(), buffers.size(), offset, 0);
}

} // namespace

#pragma GCC visibility push(default)

extern "C" ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    const iovec buffer{buf, nbytes};
    return read_pages(fd, {&buffer, 1}, offset);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t preadv(int fd, const iovec *buffers, int count, off_t offset)
{
    return read_pages(fd, {buffers, static_cast<std::size_t>(count)}, offset);
}

// parvac asks in this way whether the kernel has read ahead.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t preadv2(int /*fd*/, const iovec * /*buffers*/, int /*count*/, off_t /*offset*/,
                           int /*flags*/)
{
    errno = EAGAIN;
    return is_armed("disk.slow") ? -1 : 1;
}

extern "C" int posix_fadvise(int fd, off_t offset, off_t len, int advise) noexcept
{
    if (advise == POSIX_FADV_WILLNEED) {
        const Pages pages = Pages::of(fd, offset, len);
        if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
            trace("advice", pages);
        if (is_armed("advice.fail"))
            return EIO;
        mark_at_hand(pages, true);
    }
    const auto real =
        reinterpret_cast<int (*)(int, off_t, off_t, int)>(dlsym(RTLD_NEXT, "posix_fadvise"));
    return real(fd, offset, len, advise);
}

#pragma GCC visibility pop
