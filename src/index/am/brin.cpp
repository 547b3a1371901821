#include "parvac/index/am/access_method.hpp"

extern "C" {
#include "access/htup_details.h"
}

namespace parvac::index::am
{
namespace
{

using plan::Phase;

// Not from the relcache, which simplifies them, and so would run their owner's functions here.
bool has_expression_or_predicate(Relation index)
{
    return !heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, nullptr) ||
           !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, nullptr);
}

void describe_brin(Relation index, Phase phase, model::RunKind /*kind*/, plan::IndexFacts &facts)
{
    // It has no entries to delete.
    facts.read_order = phase == Phase::bulk_delete ? io::ReadOrder::none : io::ReadOrder::physical;

    // Its cleanup summarizes rows, and users' functions need not be parallel safe.
    if (!runs_alone(facts.restriction) && has_expression_or_predicate(index))
        facts.restriction = plan::Restriction::runs_user_code;
}

} // namespace

const AccessMethod brin = {describe_brin};

} // namespace parvac::index::am
