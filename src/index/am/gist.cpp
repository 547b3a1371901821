// GiST and SP-GiST, which are vacuumed alike.
#include "parvac/index/am/access_method.hpp"

namespace parvac::index::am
{
namespace
{

using plan::Phase;

void describe_gist(Relation /*index*/, Phase phase, model::RunKind /*kind*/,
                   plan::IndexFacts &facts)
{
    // One scan, in the cleanup if there was no bulk delete.
    if (phase != Phase::cleanup_after_delete)
        facts.read_order = io::ReadOrder::physical;
}

} // namespace

const AccessMethod gist = {describe_gist};

} // namespace parvac::index::am
