#include <algorithm>
#include <optional>

#include "parvac/budget/latest_settings.hpp"
#include "parvac/index/participant.hpp"
#include "parvac/monitor/analyses.hpp"
#include "parvac/pg/progress.hpp"
#include "parvac/run/analysis.hpp"
#include "parvac/run/run_record.hpp"
#include "parvac/run/statement.hpp"

extern "C" {
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/memutils.h"
}

namespace parvac::run
{
namespace
{

struct Analysis final : index::Participant {
    Oid relid = InvalidOid;
    std::span<Oid> indexes; // in the transaction's memory

private:
    // Auto-analyze flushes the pending lists.
    [[nodiscard]] bool is_flushing_pending_list() const override
    {
        return std::ranges::any_of(indexes, pg::holds_metapage_lock);
    }
};

// No frame of parvac's lasts as long.
std::optional<Analysis> analysis;

void begin_analysis(Oid relid, model::RunKind kind)
{
    // ANALYZE has it open.
    Relation table = RelationIdGetRelation(relid);
    const monitor::TableIdentity identity = identify(table);
    const List *oids = RelationGetIndexList(table);
    MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
    Analysis begun;
    begun.indexes = pg::palloc_span<Oid>(list_length(oids));
    MemoryContextSwitchTo(previous);
    for (int i = 0; i < list_length(oids); i++)
        begun.indexes[i] = list_nth_oid(oids, i);

    begun.relid = relid;
    begun.kind = kind;
    begun.leader = pg::backend_number();
    begun.payer.begin(table, kind, budget::Command::analyze, 1);
    analysis.emplace(begun).enter();
    monitor::show_analysis(identity, kind);
    RelationClose(table);
}

// Raises no error.
void abandon_analysis()
{
    if (!analysis)
        return;
    analysis->leave();
    monitor::hide_analysis();
    analysis->payer.end();
    analysis.reset();
}

void finish_analysis()
{
    if (!analysis)
        return;
    // The table already counts as analyzed, and an error now would lose its statistics. So a cancel
    // only ends the sleep.
    HOLD_INTERRUPTS();
    analysis->payer.waive_as_the_server_would();
    analysis->settle(std::chrono::years(1));
    abandon_analysis();
    RESUME_INTERRUPTS();
}

void end_with_transaction(XactEvent event, void * /*argument*/)
{
    if (event == XACT_EVENT_PRE_COMMIT)
        finish_analysis();
    else
        abandon_analysis();
}

} // namespace

void install_analyses()
{
    RegisterXactCallback(end_with_transaction, nullptr);
    install_statement_hook([](bool failed) { failed ? abandon_analysis() : finish_analysis(); });
}

void before_sampled_page(Relation sampled)
{
    const Oid target = pg::table_being_analyzed();
    const Oid relid = OidIsValid(target) ? target : RelationGetRelid(sampled);
    if (analysis && analysis->relid == relid) {
        // From 17 on, the server may reach the delay points of the sample with a buffer locked.
        if (analysis->payer.is_in_arrears())
            analysis->settle();
        return;
    }

    finish_analysis();
    const model::RunKind kind = pg::kind_of_process();
    if ((is_automatic(kind) || is_in_statement()) &&
        sampled->rd_tableam == GetHeapamTableAmRoutine() &&
        index::Participant::current() == nullptr && budget::latest_settings().enabled)
        begin_analysis(relid, kind);
}

} // namespace parvac::run
