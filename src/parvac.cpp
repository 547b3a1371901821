// Wiring: connects the parts to each other and to the server.
#include <array>

#include "parvac/budget/delay_loop.hpp"
#include "parvac/budget/supervisor.hpp"
#include "parvac/intercept/redirects.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/monitor/history.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/options/table_options.hpp"
#include "parvac/vacuum/notes.hpp"
#include "parvac/vacuum/pool.hpp"
#include "parvac/vacuum/read_ahead.hpp"
#include "parvac/vacuum/read_queue.hpp"
#include "parvac/vacuum/table_run.hpp"

extern "C" {
PG_MODULE_MAGIC;
#if PG_VERSION_NUM < 160000
PGDLLEXPORT void _PG_init();
#endif
}

void _PG_init()
{
    using namespace parvac;

    options::define_settings();
    options::install_table_options();
    if (!process_shared_preload_libraries_in_progress)
        return;

    static constexpr std::array regions = {&budget::accounts_region,  &budget::supervisor_region,
                                           &monitor::activity_region, &monitor::history_region,
                                           &vacuum::notes_region,     &vacuum::pool_region,
                                           &vacuum::read_queue_region};
    pg::request_shared_regions(regions);

    // Single-user mode is where a cluster gets rescued, so it stays as the server shipped.
    if (!IsPostmasterEnvironment)
        return;

    intercept::install_redirects(vacuum::vacuum_table, [](std::chrono::nanoseconds asked) {
        vacuum::read_ahead();
        return budget::handle_delay(asked);
    });
    if (intercept::redirect_status().active) {
        budget::install_delay_loop();
        budget::register_supervisor();
        vacuum::install_table_runs();
    }
}
