#include <algorithm>

#include "parvac/budget/cost_settings.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/options/table_options.hpp"
#include "parvac/pg/vacuum.hpp"

extern "C" {
#include "postmaster/autovacuum.h"
}

namespace parvac::budget
{
namespace
{

const config_real &delay_setting()
{
    static const config_generic *setting;
    if (setting == nullptr)
        setting = pg::find_setting("vacuum_cost_delay");
    return *reinterpret_cast<const config_real *>(setting);
}

const config_int &limit_setting()
{
    static const config_generic *setting;
    if (setting == nullptr)
        setting = pg::find_setting("vacuum_cost_limit");
    return *reinterpret_cast<const config_int *>(setting);
}

const config_int &lag_setting()
{
    static const config_generic *setting;
    if (setting == nullptr)
        setting = pg::find_setting("parvac.max_replica_lag");
    return *reinterpret_cast<const config_int *>(setting);
}

model::Seconds as_lag(int milliseconds)
{
    return std::chrono::milliseconds(milliseconds);
}

template <typename T> std::optional<T> if_pinned(GucSource source, T value)
{
    return is_pinned(source) ? std::optional(value) : std::nullopt;
}

} // namespace

// The reset values, because on 15 autovacuum keeps its working values in the settings' variables.
CostSettings CostSettings::current()
{
    return {delay_setting().reset_val, limit_setting().reset_val, autovacuum_vac_cost_delay,
            autovacuum_vac_cost_limit, as_lag(lag_setting().reset_val)};
}

model::Rate CostSettings::autovacuum_rate() const
{
    CostSource source;
    source.autovacuum = true;
    return source.terms(*this).rate;
}

CostSource CostSource::for_manual_vacuum()
{
    CostSource source;
    source.pinned_delay_ms = if_pinned(delay_setting().gen.source, VacuumCostDelay);
    source.pinned_limit = if_pinned(limit_setting().gen.source, VacuumCostLimit);
    source.pinned_max_lag = if_pinned(lag_setting().gen.source, as_lag(options::max_replica_lag));
    return source;
}

CostSource CostSource::for_autovacuum(Relation table)
{
    CostSource source;
    source.autovacuum = true;
    source.pinned_delay_ms = if_pinned(delay_setting().gen.reset_source, delay_setting().reset_val);
    source.pinned_limit = if_pinned(limit_setting().gen.reset_source, limit_setting().reset_val);
    source.pinned_max_lag = if_pinned(lag_setting().gen.source, as_lag(options::max_replica_lag));

    if (const AutoVacOpts *stored = options::autovacuum_options(table)) {
        if (stored->vacuum_cost_delay >= 0)
            source.table_delay_ms = stored->vacuum_cost_delay;
        if (stored->vacuum_cost_limit > 0)
            source.table_limit = stored->vacuum_cost_limit;
    }
    return source;
}

double CostSource::delay_ms(const CostSettings &settings) const
{
    return table_delay_ms.value_or(autovacuum && settings.autovacuum_delay_ms >= 0
                                       ? settings.autovacuum_delay_ms
                                       : pinned_delay_ms.value_or(settings.delay_ms));
}

int CostSource::limit(const CostSettings &settings) const
{
    return table_limit.value_or(autovacuum && settings.autovacuum_limit > 0
                                    ? settings.autovacuum_limit
                                    : pinned_limit.value_or(settings.limit));
}

model::Terms CostSource::terms(const CostSettings &settings) const
{
    const model::Milliseconds delay(delay_ms(settings));
    model::Terms terms;
    terms.rate = model::Rate::of(limit(settings), delay);
    terms.interval =
        std::max(std::chrono::duration_cast<model::Duration>(delay), model::min_credit_interval);
    terms.shared = autovacuum && !table_delay_ms && !table_limit;
    return terms;
}

model::Rate configured_ceiling()
{
    return options::max_cost_rate > 0 ? model::Rate{options::max_cost_rate}
                                      : model::Rate::unlimited();
}

} // namespace parvac::budget
