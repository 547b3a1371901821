#include "parvac/index/am/access_method.hpp"
#include "parvac/pg/memory.hpp"

extern "C" {
#include "catalog/pg_am.h"
#include "storage/bufmgr.h"
}

namespace parvac::index::am
{
namespace
{

using plan::Phase;

plan::Restriction restriction_of(Relation index, BlockNumber pages, Phase phase)
{
    int needed = VACUUM_OPTION_PARALLEL_CLEANUP;
    if (phase == Phase::bulk_delete)
        needed = VACUUM_OPTION_PARALLEL_BULKDEL;
    else if (phase == Phase::cleanup_only)
        needed |= VACUUM_OPTION_PARALLEL_COND_CLEANUP;

    const int offered = index->rd_indam->amparallelvacuumoptions;
    if (offered == VACUUM_OPTION_NO_PARALLEL)
        return plan::Restriction::opted_out;
    if ((offered & needed) == 0)
        return plan::Restriction::phase_unsupported;
    return plan::is_large(pages) ? plan::Restriction::none : plan::Restriction::small;
}

plan::IndexFacts default_facts(Relation index, Phase phase)
{
    plan::IndexFacts facts;
    facts.indexrelid = RelationGetRelid(index);
    facts.pages = RelationGetNumberOfBlocks(index);
    facts.restriction = restriction_of(index, facts.pages, phase);
    // A bulk delete has to look at every entry. A cleanup may do anything, or nothing.
    const bool deleting = phase == Phase::bulk_delete;
    facts.read_order = deleting ? io::ReadOrder::unknown : io::ReadOrder::none;
    facts.work_per_page = std::chrono::microseconds(deleting ? 10 : 2);
    return facts;
}

} // namespace

const AccessMethod &AccessMethod::of(Relation index)
{
    static constexpr AccessMethod other;
    switch (index->rd_rel->relam) {
    case BRIN_AM_OID:
        return brin;
    case BTREE_AM_OID:
        return btree;
    case GIN_AM_OID:
        return gin;
    case GIST_AM_OID:
    case SPGIST_AM_OID:
        return gist;
    case HASH_AM_OID:
        return hash;
    default:
        return other;
    }
}

std::span<plan::IndexFacts> describe(std::span<const Relation> indexes, Phase phase,
                                     model::RunKind kind)
{
    const auto facts = pg::palloc_span<plan::IndexFacts>(indexes.size());
    for (std::size_t i = 0; i < indexes.size(); i++) {
        facts[i] = default_facts(indexes[i], phase);
        if (const auto amend = AccessMethod::of(indexes[i]).describe)
            amend(indexes[i], phase, kind, facts[i]);
    }
    return facts;
}

} // namespace parvac::index::am
