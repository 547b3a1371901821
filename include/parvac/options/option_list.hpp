// parvac's entries in the parsed list of a WITH (...), SET (...) or RESET (...).
#pragma once

#include "parvac/options/option_values.hpp"
#include "parvac/pg/server.hpp"

namespace parvac::options
{

bool mentions_options(const List *list);

// Validates parvac's entries, and leaves the others in the list.
OptionValues take_options(List *&list);

// Unsets the options that the list names. Ignores any other name, as the server does.
void reset_options(const List *list, OptionValues &values);

} // namespace parvac::options
