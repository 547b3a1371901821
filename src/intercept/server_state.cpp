#include <algorithm>
#include <cstring>
#include <utility>

#include "parvac/intercept/server_state.hpp"
#include "parvac/pg/guard.hpp"
#include "parvac/pg/progress.hpp"

extern "C" {
#include "executor/instrument.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
}

namespace parvac::intercept
{
namespace
{

bool progress_frozen;

} // namespace

void freeze_progress()
{
    progress_frozen = progress_frozen || pgstat_track_activities;
    pgstat_track_activities = false;
}

bool thaw_progress()
{
    if (!std::exchange(progress_frozen, false))
        return false;
    pgstat_track_activities = true;
    return true;
}

void add_io_time(const pg::IoTime &time)
{
    pgStatBlockReadTime += time.read;
    pgStatBlockWriteTime += time.write;
}

void add_usage(pg::Usage &workers)
{
    InstrAccumParallelQuery(&workers.buffers, &workers.wal);
    add_io_time(workers.io_time);
}

void remove_usage(const pg::Usage &workers, model::RunKind kind)
{
    pgStatBlockReadTime -= workers.io_time.read;
    pgStatBlockWriteTime -= workers.io_time.write;
    const WalUsage none{};
    if (is_automatic(kind))
        WalUsageAccumDiff(&pgWalUsage, &none, &workers.wal);
}

void refund_hits(std::int64_t count, bool local_buffers)
{
    (local_buffers ? pgBufferUsage.local_blks_hit : pgBufferUsage.shared_blks_hit) -= count;
    if (int64 *hits = pg::vacuum_report_hits())
        *hits -= count;
    VacuumCostBalance -= static_cast<int>(count) * VacuumCostPageHit;
}

void write_back_early(bool early)
{
    static bool is_ours;
    constexpr int pages = 512 * 1024 / BLCKSZ;
    if (early && backend_flush_after == 0) {
        backend_flush_after = pages;
        is_ours = true;
    } else if (!early && std::exchange(is_ours, false) && backend_flush_after == pages) {
        backend_flush_after = 0;
    }
}

BufferAccessStrategy make_ring(int pages)
{
    if (pages == 0)
        return nullptr;

    // No ring gets more than an eighth of the buffers, which is the only way to size one on 15.
    const int buffers = NBuffers;
    if (!pg::ring_size_can_be_chosen)
        NBuffers = std::min(buffers, 8 * pages);
    BufferAccessStrategy ring = nullptr;
    pg::on_error([&] { ring = pg::make_vacuum_ring(pages); }, [&] { NBuffers = buffers; });
    NBuffers = buffers;
    return ring;
}

bool set_ring_length(BufferAccessStrategy ring, int from, int to)
{
    // How freelist.c's private struct begins. A ring that is past its new end wraps at its next
    // use, and the buffers beyond are left to the clock sweep.
    struct Head {
        BufferAccessStrategyType type;
        int length;
    } head{};
    std::memcpy(&head, ring, sizeof head);
    if (head.type != pg::large_ring_kind || head.length != from)
        return false;
    head.length = to;
    std::memcpy(ring, &head, sizeof head);
    return true;
}

void become_index_worker(model::RunKind leader, const char *query, int work_mem_kb)
{
    // Like its leader. As a superuser's process, it would stop others' DROP DATABASE ... FORCE.
    if (is_automatic(leader))
        MyProc->roleId = InvalidOid;
    debug_query_string = query;
    maintenance_work_mem = work_mem_kb;

    // The ledger has the delay time, and each message with it would wake the leader.
    if (bool *timing = pg::delay_timing_setting())
        *timing = false;
}

// Should a reader outlive its leader, whoever drops or moves the database must wait for it. Whoever
// may end the leader may end it too.
void become_reader(Oid role, Oid database, bool times_io)
{
    track_io_timing = times_io;
    MyProc->roleId = role;
    pg_write_barrier();
    MyProc->databaseId = database;
}

} // namespace parvac::intercept
