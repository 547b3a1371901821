#include "parvac/budget/latest_settings.hpp"
#include "parvac/budget/accounts.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/vacuum.hpp"

extern "C" {
#include "utils/guc.h"
#include "utils/timestamp.h"
}

namespace parvac::budget
{
namespace
{

LWLock *settings_lock;
LatestSettings *published;

LatestSettings own_settings()
{
    return {options::enabled, options::autovacuum_pool_limit(), options::autovacuum_pool_size < 0,
            configured_ceiling(), PgReloadTime};
}

} // namespace

const pg::SharedRegion latest_settings_region = {
    "parvac settings",
    [](pg::Carver &carver) { published = carver.take_one<LatestSettings>(); },
    [](LWLock *region_lock) { settings_lock = region_lock; },
};

LatestSettings latest_settings()
{
    LatestSettings latest = own_settings();
    pg::locked(settings_lock, LW_SHARED, [&] {
        if (published->loaded_at >= latest.loaded_at)
            latest = *published;
    });

    static const config_generic *enabled;
    if (enabled == nullptr)
        enabled = pg::find_setting("parvac.enabled");
    if (is_pinned(enabled->source))
        latest.enabled = options::enabled;
    return latest;
}

void publish_latest_settings()
{
    pg::locked(settings_lock, LW_EXCLUSIVE, [] { *published = own_settings(); });
    publish_settings();
}

} // namespace parvac::budget
