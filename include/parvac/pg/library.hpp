#pragma once

namespace parvac::pg
{

// The name under which a background worker finds this library, as it was preloaded.
const char *library_name();

} // namespace parvac::pg
