// Gives a local disk the latency of a network volume. The benchmark puts this in the postmaster's
// LD_PRELOAD, so it is in every process of the server, the I/O workers of 18 included.
//
// A read that finds a page missing from the page cache, and every flush, is held for
// PARVAC_BENCH_LATENCY_US microseconds. The kernel's own reads, ahead or on advice, are not held,
// nor are reads through io_uring, and nothing limits IOPS.

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <span>
#include <thread>

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

namespace
{

void round_trip()
{
    static const std::chrono::microseconds latency = [] {
        const char *text = std::getenv("PARVAC_BENCH_LATENCY_US");
        return std::chrono::microseconds(text ? std::strtol(text, nullptr, 10) : 0);
    }();
    std::this_thread::sleep_for(latency);
}

ssize_t size_of(std::span<const iovec> buffers)
{
    size_t bytes = 0;
    for (const iovec &buffer : buffers)
        bytes += buffer.iov_len;
    return static_cast<ssize_t>(bytes);
}

// The server never calls preadv2, so that is left as the way to the kernel.
ssize_t read_slowly(int file, std::span<const iovec> buffers, off_t offset)
{
    const auto attempt = [&](int flags) {
        return preadv2(file, buffers.data(), static_cast<int>(buffers.size()), offset, flags);
    };
    const ssize_t at_hand = attempt(RWF_NOWAIT);
    const bool at_end_of_file = at_hand == 0;
    if (at_end_of_file || at_hand == size_of(buffers))
        return at_hand;
    const bool needs_disk = at_hand > 0 || errno == EAGAIN;
    if (needs_disk)
        round_trip();
    return attempt(0);
}

int flush_slowly(long system_call, int file)
{
    round_trip();
    return static_cast<int>(syscall(system_call, file));
}

} // namespace

// The C library's headers give the parameters reserved names.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ssize_t preadv(int file, const iovec *buffers, int count, off_t offset)
{
    return read_slowly(file, {buffers, static_cast<size_t>(count)}, offset);
}

ssize_t pread(int file, void *start, size_t bytes, off_t offset)
{
    const iovec buffer{start, bytes};
    return read_slowly(file, {&buffer, 1}, offset);
}

[[gnu::alias("preadv")]] ssize_t preadv64(int, const iovec *, int, off_t);
[[gnu::alias("pread")]] ssize_t pread64(int, void *, size_t, off_t);

int fsync(int file)
{
    return flush_slowly(SYS_fsync, file);
}

int fdatasync(int file)
{
    return flush_slowly(SYS_fdatasync, file);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
