// Which file this library is, for the processes that have to find it.
#pragma once

namespace parvac::pg
{

// To be called first of all when the library is loaded. False if another copy has been: one that
// was preloaded by its full path, say, before SQL named the installed one. This copy must then set
// up nothing, and its SQL functions call that one's.
[[nodiscard]] bool register_library();

// The name under which a background worker finds this library, as it was preloaded.
const char *library_name();

} // namespace parvac::pg
