// For LD_PRELOAD: makes calls of the C library fail while a trigger file exists in the working
// directory, which for a server is its data directory.

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace
{

bool is_armed(const char *trigger)
{
    return access(trigger, F_OK) == 0;
}

template <typename Function> Function *real(const char *name)
{
    return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, name));
}

// The server extends tables with the same call.
bool is_in_dev_shm(int descriptor)
{
    struct stat file {
    };
    struct stat directory {
    };
    return fstat(descriptor, &file) == 0 && stat("/dev/shm", &directory) == 0 &&
           file.st_dev == directory.st_dev;
}

// The entry begins with the worker's name.
bool is_background_worker(const char *name)
{
    const auto *entry = static_cast<char **>(dlsym(RTLD_DEFAULT, "MyBgworkerEntry"));
    return entry != nullptr && *entry != nullptr && std::strstr(*entry, name) != nullptr;
}

// Takes back what was written to a page while it was writable.
void forget_writes(void *page, size_t size, int protection)
{
    static std::array<char, 65536> contents;
    static const void *saved_page = nullptr;
    if ((protection & PROT_WRITE) != 0 && size == static_cast<size_t>(getpagesize())) {
        std::memcpy(contents.data(), page, size);
        saved_page = page;
    } else if (saved_page != nullptr && page == saved_page) {
        std::memcpy(page, contents.data(), size);
        saved_page = nullptr;
    }
}

} // namespace

#pragma GCC visibility push(default)

extern "C" int posix_fallocate(int fd, off_t offset, off_t len)
{
    if (is_armed("shared_memory.full") && is_in_dev_shm(fd))
        return ENOSPC;
    return real<int(int, off_t, off_t)>("posix_fallocate")(fd, offset, len);
}

extern "C" ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    if (is_background_worker("parvac reader")) {
        while (is_armed("reader.stall"))
            usleep(1000);
        if (is_armed("reader.fail")) {
            errno = EIO;
            return -1;
        }
    }
    return real<ssize_t(int, void *, size_t, off_t)>("pread")(fd, buf, nbytes, offset);
}

// A supervisor stalls as it starts, once it has a handler for reloads. One that is running goes on.
extern "C" int sigaction(int sig, const struct sigaction *act, struct sigaction *oact) noexcept
{
    const int result = real<decltype(sigaction)>("sigaction")(sig, act, oact);
    if (sig == SIGHUP && act != nullptr && act->sa_handler != SIG_IGN) {
        while (is_armed("supervisor_start.stall") && is_background_worker("parvac supervisor"))
            usleep(1000);
    }
    return result;
}

// The sleep that this process has asked for, which a busy machine does not stretch.
extern "C" {
long microseconds_asked = 0;
}

extern "C" int clock_nanosleep(clockid_t clock_id, int flags, const timespec *req, timespec *rem)
{
    const int error = real<decltype(clock_nanosleep)>("clock_nanosleep")(clock_id, flags, req, rem);
    // What a signal has cut short is asked for again.
    if (error == 0)
        microseconds_asked += req->tv_sec * 1'000'000 + req->tv_nsec / 1000;
    return error;
}

// How often a process is really preempted depends on the scheduler and the load.
extern "C" int getrusage(int who, rusage *usage) noexcept
{
    static long preemptions = 0;
    const int result = real<int(int, rusage *)>("getrusage")(who, usage);
    if (is_armed("core.shared"))
        preemptions += 80;
    if (is_armed("core.shared") || is_armed("core.free"))
        usage->ru_nivcsw = preemptions;
    return result;
}

extern "C" pid_t fork() noexcept
{
    if (is_armed("fork.fail")) {
        errno = EAGAIN;
        return -1;
    }
    return real<pid_t()>("fork")();
}

// With "mprotect.fail_later", a process may make one page writable, and no second. With
// "mprotect.forget", all calls succeed, but no patch holds.
extern "C" int mprotect(void *addr, size_t len, int prot) noexcept
{
    static const void *first_page = nullptr;
    if ((prot & PROT_WRITE) != 0) {
        if (first_page == nullptr)
            first_page = addr;
        if (is_armed("mprotect.fail") || (addr != first_page && is_armed("mprotect.fail_later"))) {
            errno = EACCES;
            return -1;
        }
    }
    if (is_armed("mprotect.forget"))
        forget_writes(addr, len, prot);
    return real<int(void *, size_t, int)>("mprotect")(addr, len, prot);
}

#pragma GCC visibility pop
