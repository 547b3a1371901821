// The server takes a library to be loaded already if it has the same path as one that is, or else
// the same inode. The bare name may find no file, or another one, which it would load beside this.
#include <array>
#include <cstring>

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include "parvac/pg/library.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace parvac::pg
{
namespace
{

const char *name_for_workers = "parvac";

const char *loaded_path()
{
    Dl_info library{};
    dladdr(reinterpret_cast<void *>(loaded_path), &library);
    return library.dli_fname;
}

// Every child of the postmaster inherits the descriptor, which leads to this inode even after the
// file has been replaced. nullptr without /proc.
const char *short_alias_of(const char *path)
{
    static std::array<char, sizeof "/proc/self/fd/2147483647"> alias;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return nullptr;
    snprintf(alias.data(), alias.size(), "/proc/self/fd/%d", descriptor);
    if (access(alias.data(), F_OK) == 0)
        return alias.data();
    close(descriptor);
    return nullptr;
}

} // namespace

bool register_library()
{
    const char *path = loaded_path();
    void **first_copy = find_rendezvous_variable("parvac library");
    if (*first_copy != nullptr && *first_copy != path) {
        other_copy = static_cast<const char *>(*first_copy);
        return false;
    }
    *first_copy = const_cast<char *>(path);

    // Before 17 a worker has room for only 95 bytes.
    if (std::strlen(path) < sizeof BackgroundWorker::bgw_library_name)
        name_for_workers = path;
    else if (process_shared_preload_libraries_in_progress)
        if (const char *alias = short_alias_of(path))
            name_for_workers = alias;
    return true;
}

const char *library_name()
{
    return name_for_workers;
}

} // namespace parvac::pg
