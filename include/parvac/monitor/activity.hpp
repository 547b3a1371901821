// The running vacuums and their indexes, for others to watch. A vacuum never depends on this.
//
// Locking: one LWLock covers it all.
#pragma once

#include <optional>
#include <span>

#include "parvac/budget/accounts.hpp"
#include "parvac/model/forecast.hpp"
#include "parvac/model/risk.hpp"
#include "parvac/monitor/records.hpp"

namespace parvac::monitor
{

extern const pg::SharedRegion activity_region;

enum class IndexState : std::uint8_t { waiting, vacuuming, cleaning_up, done };

// A vacuum is named by its leader's backend number, an index by its place in the server's order.
void show_run(const RunIdentity &identity, std::span<const IndexRecord> indexes,
              const model::FreezeTask &freeze);
void hide_run();
void show_workers(int count);
void show_forecast(const model::Forecast &forecast);
void show_unyielding();
void show_new_pass();
void show_index_state(int leader, int index, IndexState state);

struct IndexView {
    NameData name{};
    Oid indexrelid = InvalidOid;
    IndexState state = IndexState::waiting;
    int pid = 0;
    model::Duration elapsed{}; // in this pass
};

struct RunView {
    RunIdentity identity;
    int pid = 0;
    int workers = 0;
    model::Rate rate;
    budget::Spend spend;
    std::span<IndexView> indexes;
    int leader = 0;
    model::FreezeTask freeze;
    const char *phase = nullptr; // as the server names it; null while track_activities is off
    std::optional<double> fraction_done;
    std::optional<model::Seconds> time_left;
    budget::Risk risk; // as the ledger has it

    [[nodiscard]] model::Seconds elapsed() const;
    [[nodiscard]] model::RiskReadings risk_readings(bool blocks_a_session) const;
    [[nodiscard]] bool is_at_risk(bool blocks_a_session) const;
};

enum class WithIndexes : bool { no, yes };

// A palloc'd copy.
std::span<RunView> running_vacuums(WithIndexes with_indexes = WithIndexes::no);

} // namespace parvac::monitor
