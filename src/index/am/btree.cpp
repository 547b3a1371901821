#include "parvac/index/am/access_method.hpp"

extern "C" {
#include "access/nbtree.h"
}

namespace parvac::index::am
{
namespace
{

using plan::Phase;

void describe_btree(Relation index, Phase phase, model::RunKind /*kind*/, plan::IndexFacts &facts)
{
    if (phase == Phase::bulk_delete)
        facts.read_order = io::ReadOrder::physical;

    // This is a whole scan or next to nothing, and the last one does not tell which.
    if (phase == Phase::cleanup_only && plan::is_large(facts.pages)) {
        const bool scans = _bt_vacuum_needs_cleanup(index);
        facts.outlook = scans ? plan::Outlook::full_scan : plan::Outlook::no_work;
        facts.read_order = scans ? io::ReadOrder::physical : io::ReadOrder::none;
    }
}

} // namespace

const AccessMethod btree = {describe_btree};

} // namespace parvac::index::am
