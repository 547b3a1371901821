// The background worker that brings each reload to the running vacuums.
#pragma once

namespace parvac::daemon
{

// To be called at preload, if the hooks work.
void install();

} // namespace parvac::daemon
