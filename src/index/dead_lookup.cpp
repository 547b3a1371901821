#include <algorithm>
#include <array>

#include "parvac/index/dead_lookup.hpp"
#include "parvac/pg/dead_items.hpp"
#include "parvac/pg/progress.hpp"

extern "C" {
#include "common/pg_prng.h"
}

namespace parvac::index
{
namespace
{

using model::DeadSetForm;
using Offsets = std::span<const OffsetNumber>;

constexpr int sampled_pages = 8;

template <DeadSetForm Form> bool is_dead(ItemPointer tid, void *set)
{
    return static_cast<const model::DeadSet *>(set)->contains<Form>(
        ItemPointerGetBlockNumberNoCheck(tid), ItemPointerGetOffsetNumberNoCheck(tid));
}

// Every slot of a page, and the one beyond.
bool agree_on_page(const DeadLookup &ours, const DeadLookup &server, BlockNumber block,
                   std::uint32_t stride)
{
    for (std::uint32_t offset = FirstOffsetNumber; offset <= stride + 1; offset++) {
        ItemPointerData tid;
        ItemPointerSet(&tid, block, offset);
        if (ours.callback(&tid, ours.state) != server.callback(&tid, server.state))
            return false;
    }
    return true;
}

// The first and last page, their neighbours outside, and some at random in between.
bool sample_agrees(model::DeadSet &set, const model::DeadSetLayout &layout,
                   const DeadLookup &server)
{
    const DeadLookup ours = DeadLookup::in(set);
    const auto agree_on = [&](BlockNumber block) {
        return block == InvalidBlockNumber || agree_on_page(ours, server, block, layout.stride);
    };

    const BlockNumber first = layout.first_block;
    const BlockNumber last = first + layout.block_count - 1;
    bool agrees = agree_on(first) && agree_on(first - 1) && agree_on(last + 1);
    if (last > first)
        agrees = agrees && agree_on(last);
    for (std::uint32_t i = 2; i < std::min<std::uint32_t>(sampled_pages, layout.block_count); i++)
        agrees = agrees && agree_on(pg_prng_uint64_range(&pg_global_prng_state, first, last));
    return agrees;
}

} // namespace

DeadLookup DeadLookup::in(model::DeadSet &set)
{
    constexpr std::array callbacks = {is_dead<DeadSetForm::flat>, is_dead<DeadSetForm::ranked>,
                                      is_dead<DeadSetForm::list>};
    return {callbacks[static_cast<std::size_t>(set.form())], &set};
}

std::optional<model::DeadSetLayout> plan_dead_set(const DeadLookup &server, model::RunKind kind)
{
    model::DeadShape shape;
    pg::for_each_dead_page(server.state,
                           [&](BlockNumber block, Offsets offsets) { shape.add(block, offsets); });
    return model::DeadSetLayout::choose(shape, pg::vacuum_memory(kind));
}

std::optional<model::DeadSet> build_dead_set(const DeadLookup &server,
                                             const model::DeadSetLayout &layout, model::Word *words)
{
    model::DeadSetWriter writer(layout, words);
    const std::uint64_t count = pg::for_each_dead_page(
        server.state, [&](BlockNumber block, Offsets offsets) { writer.add(block, offsets); });

    std::optional<model::DeadSet> set = writer.finish();
    // The walk could miss what the server has, so it does not vouch for itself.
    if (set && set->population() == count && pg::reported_dead_items().value_or(count) == count &&
        sample_agrees(*set, layout, server)) {
        constexpr std::array forms = {"flat", "ranked", "list"};
        elog(DEBUG1, "parvac dead set: %s, %zu bytes for " UINT64_FORMAT " TIDs",
             forms[static_cast<std::size_t>(layout.form)], layout.bytes(), count);
        return set;
    }

    ereport(WARNING, errcode(ERRCODE_INTERNAL_ERROR),
            errmsg("parvac's set of dead rows disagrees with the server's"),
            errdetail("The indexes are vacuumed serially, with the server's own lookup."));
    return std::nullopt;
}

} // namespace parvac::index
