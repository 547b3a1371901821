// A view that has gained columns since 1.0.
//
// A function cannot gain columns, nor be dropped while a user's view depends on it, and a new one
// would start without the privileges that users have granted or revoked. So the function of 1.0
// stays and goes on saying who may read. The new one is open to all, and asks.
#pragma once

#include "parvac/pg/server.hpp"

namespace parvac::pg
{

// Raises an error unless the user may execute this function of the called function's schema.
void require_execute_on(const char *name, FunctionCallInfo fcinfo);

} // namespace parvac::pg
