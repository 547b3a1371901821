// One table's ANALYZE, which has a claim like a vacuum's. The server tells nobody when it begins or
// ends. So it begins with the first page of the sample, and ends with the next table, the
// transaction or the statement, whichever comes first.
#pragma once

#include "parvac/pg/server.hpp"

namespace parvac::run
{

void install_analyses();

// To be called before each page of the sample. The table may be a partition or child of the one
// being analyzed.
void before_sampled_page(Relation sampled);

} // namespace parvac::run
