#include <optional>

#include "parvac/budget/accounts.hpp"
#include "parvac/budget/latest_settings.hpp"

extern "C" {
#include "utils/float.h"
}

PARVAC_SQL_FUNCTION(parvac_set_cost_rate)
{
    using namespace parvac;

    pg::require_preloaded();
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("pid must not be null"),
                errhint("Take the pid from parvac.activity."));
    const int pid = PG_GETARG_INT32(0);

    std::optional<model::Rate> rate;
    if (!PG_ARGISNULL(1)) {
        rate = model::Rate{PG_GETARG_FLOAT8(1)};
        if (!(rate->per_second > 0))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("cost rate must be greater than zero, not %s",
                           float8out_internal(rate->per_second)),
                    errhint("Use 'Infinity' for no limit, or NULL for the configured rate."));
    }

    if (!budget::override_rate(pid, rate))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("process %d is not leading a vacuum", pid),
                errhint("Take the pid from parvac.activity or parvac.analyze_activity."));

    const model::Rate ceiling = budget::latest_settings().ceiling;
    if (rate && *rate > ceiling)
        ereport(NOTICE,
                errmsg("the rate is capped at %s by \"parvac.max_cost_rate\"",
                       float8out_internal(ceiling.per_second)),
                errhint("To allow more, raise that setting and reload the configuration."));
    PG_RETURN_VOID();
}
