#include "parvac/io/wal_flush.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "access/xlog.h"
#include "postmaster/walwriter.h"
}

namespace parvac::io
{
namespace
{

bool has_taken_another_step()
{
    static XLogRecPtr last_step_at;
    // With less, the WAL writer would write but not flush.
    const XLogRecPtr step = XLOG_BLCKSZ * (XLogRecPtr{1} + Max(WalWriterFlushAfter, 128));
    if (XactLastRecEnd < last_step_at + step)
        return false;
    last_step_at = XactLastRecEnd;
    return true;
}

} // namespace

void nudge_wal_writer()
{
    if (has_taken_another_step())
        XLogSetAsyncXactLSN(XactLastRecEnd); // as an asynchronous commit does
}

void flush_own_wal()
{
    if (has_taken_another_step())
        XLogFlush(XactLastRecEnd);
}

} // namespace parvac::io
