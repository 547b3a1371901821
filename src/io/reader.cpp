// A reader changes no page, and nothing depends on it: the leader loads whatever it has not.
//
// It connects to no database. So it needs no catalog and no snapshot, and waits for no lock that a
// session can hold, which lets the leader wait for it unseen by the deadlock detector. It is not in
// the leader's lock group, so that its lock also keeps the leader from truncating the table.
#include <cstring>

#include "parvac/intercept/server_state.hpp"
#include "parvac/pg/library.hpp"
#include "parvac/io/reader.hpp"

extern "C" {
#include "access/xact.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

PGDLLEXPORT void parvac_reader_main(Datum argument);
}

namespace parvac::io
{
namespace
{

struct Assignment {
    int leader = 0;
    ReadQueue::Ticket ticket = 0;
    Oid role = InvalidOid;
    LockRelId table{};
    pg::RelationFile file;
    int ring_size = 0;
    bool track_io_timing = false;
};

static_assert(sizeof(Assignment) <= BGW_EXTRALEN && std::is_trivially_copyable_v<Assignment>);

// The leader's session may have its own values for these. So a damaged page is an error here, and
// the leader then deals with it.
void leave_to_leader()
{
    for (const char *name :
         {"zero_damaged_pages", "ignore_checksum_failure", "transaction_timeout"}) {
        if (GetConfigOption(name, true, false) != nullptr)
            SetConfigOption(name, "0", PGC_SUSET, PGC_S_OVERRIDE);
    }
}

// Fails if somebody has, or waits for, an exclusive lock.
bool try_to_lock(const LockRelId &table)
{
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, table.dbId, table.relId);
    return LockAcquire(&tag, AccessShareLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

// The queue is open only while the leader has the table locked. So once this process has its own
// lock and gets a page from the queue, the file is the table's, and cannot shrink.
void load_pages(ReadQueue &queue, const Assignment &assignment)
{
    BufferAccessStrategy ring = intercept::make_ring(
        assignment.ring_size > 0 ? assignment.ring_size + ReadQueue::length : 0);
    const BufferUsage &usage = pgBufferUsage;
    std::optional<BlockNumber> size;
    BlockNumber hits_in_a_row = 0;

    while (const std::optional<BlockNumber> block = queue.take(assignment.ticket)) {
        if (!size)
            size = assignment.file.size();
        if (*block >= *size)
            break;

        const int64 misses = usage.shared_blks_read;
        assignment.file.load(*block, ring);
        queue.let_go({usage.shared_blks_hit, usage.shared_blks_read});

        hits_in_a_row = usage.shared_blks_read == misses ? hits_in_a_row + 1 : 0;
        if (hits_in_a_row == pages_worth_a_reader)
            break;
    }
}

} // namespace

BackgroundWorkerHandle *launch_reader(Relation table, int ring_size, ReadQueue::Ticket ticket)
{
    BackgroundWorker worker{};
    snprintf(worker.bgw_name, sizeof worker.bgw_name, "parvac reader for PID %d", MyProcPid);
    strlcpy(worker.bgw_type, "parvac reader", sizeof worker.bgw_type);
    strlcpy(worker.bgw_library_name, pg::library_name(), sizeof worker.bgw_library_name);
    strlcpy(worker.bgw_function_name, "parvac_reader_main", sizeof worker.bgw_function_name);
    // The class makes it count against max_parallel_workers.
    worker.bgw_flags =
        BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION | BGWORKER_CLASS_PARALLEL;
    worker.bgw_start_time = BgWorkerStart_ConsistentState;
    worker.bgw_restart_time = BGW_NEVER_RESTART;
    worker.bgw_notify_pid = MyProcPid;

    const Assignment assignment{.leader = pg::backend_number(),
                                .ticket = ticket,
                                .role = MyProc->roleId,
                                .table = table->rd_lockInfo.lockRelId,
                                .file = pg::RelationFile::of(table),
                                .ring_size = ring_size,
                                .track_io_timing = track_io_timing};
    std::memcpy(worker.bgw_extra, &assignment, sizeof assignment);

    BackgroundWorkerHandle *handle = nullptr;
    return RegisterDynamicBackgroundWorker(&worker, &handle) ? handle : nullptr;
}

} // namespace parvac::io

void parvac_reader_main(Datum /*argument*/)
{
    using namespace parvac;
    using namespace parvac::io;

    Assignment assignment;
    std::memcpy(&assignment, MyBgworkerEntry->bgw_extra, sizeof assignment);
    ReadQueue &queue = ReadQueue::of(assignment.leader);

    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnection(nullptr, nullptr, 0);
    leave_to_leader();
    intercept::become_reader(assignment.role, assignment.table.dbId, assignment.track_io_timing);

    // Runs after an aborted transaction has released its pin.
    static bool entered;
    entered = queue.enter(assignment.ticket);
    on_shmem_exit([](int, Datum leader) { ReadQueue::of(DatumGetInt32(leader)).leave(entered); },
                  Int32GetDatum(assignment.leader));
    if (!entered)
        return;

    StartTransactionCommand();
    InstrStartParallelQuery();
    if (try_to_lock(assignment.table))
        load_pages(queue, assignment);
    InstrEndParallelQuery(&queue.buffer_usage, &queue.wal_usage);
    queue.io_time = pg::IoTime::of_process();
    CommitTransactionCommand();
}
