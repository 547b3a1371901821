#include "parvac/index/am/access_method.hpp"

namespace parvac::index::am
{
namespace
{

using plan::Phase;

void describe_hash(Relation /*index*/, Phase phase, model::RunKind /*kind*/,
                   plan::IndexFacts &facts)
{
    // The newest minor releases have moved the delay point out of the lock.
    facts.sleeps_only_locked = phase == Phase::bulk_delete;
}

} // namespace

const AccessMethod hash = {describe_hash};

} // namespace parvac::index::am
