// The VACUUM or ANALYZE statement that this session is running.
#pragma once

namespace parvac::run
{

// at_end is called when such a statement returns or fails, and may raise an error only in the
// first case.
void install_statement_hook(void (*at_end)(bool failed));

bool is_in_statement();

// The vacuum hook cannot tell a ring of BUFFER_USAGE_LIMIT's from the default.
bool statement_sets_ring_size();

} // namespace parvac::run
