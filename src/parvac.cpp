// Wiring: connects the parts to each other and to the server.
#include "parvac/budget/latest_settings.hpp"
#include "parvac/budget/wal_ledger.hpp"
#include "parvac/daemon/supervisor.hpp"
#include "parvac/index/participant.hpp"
#include "parvac/intercept/redirects.hpp"
#include "parvac/io/read_queue.hpp"
#include "parvac/io/ring.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/monitor/analyses.hpp"
#include "parvac/monitor/history.hpp"
#include "parvac/monitor/tables.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/options/table_options.hpp"
#include "parvac/pg/library.hpp"
#include "parvac/plan/index_timings.hpp"
#include "parvac/plan/pool.hpp"
#include "parvac/run/analysis.hpp"
#include "parvac/run/table_run.hpp"

extern "C" {
PG_MODULE_MAGIC;
#if PG_VERSION_NUM < 160000
PGDLLEXPORT void _PG_init();
#endif
}

void _PG_init()
{
    using namespace parvac;

    if (!pg::register_library())
        return;

    options::define_settings();
    options::install_table_options();
    if (!process_shared_preload_libraries_in_progress)
        return;

    pg::request_shared_regions({&budget::accounts_region, &budget::wal_ledger_region,
                                &budget::latest_settings_region, &monitor::activity_region,
                                &monitor::history_region, &monitor::analyses_region,
                                &monitor::tables_region, &plan::timings_region, &plan::pool_region,
                                &io::read_queue_region, &io::ring_region});
    daemon::request_shared_memory();

    // Single-user mode is where a cluster gets rescued, so it stays as the server shipped.
    if (!IsPostmasterEnvironment)
        return;

    intercept::install_redirects(run::vacuum_table, run::before_sampled_page,
                                 index::Participant::handle_delay);
    if (intercept::redirect_status().active) {
        daemon::install();
        run::install_table_runs();
        run::install_analyses();
    }
}
