#include <cstring>

#include <dlfcn.h>

#include "parvac/pg/library.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace parvac::pg
{

// The bare name may find no file, or after an upgrade another one, which the server would load
// beside this. Under the very path that it was loaded from, the server knows it without looking.
const char *library_name()
{
    Dl_info library{};
    dladdr(reinterpret_cast<void *>(library_name), &library);
    // On 15 a worker has room for only 95 bytes.
    return std::strlen(library.dli_fname) < sizeof BackgroundWorker::bgw_library_name
               ? library.dli_fname
               : "parvac";
}

} // namespace parvac::pg
