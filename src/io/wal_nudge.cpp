#include "parvac/io/wal_nudge.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "access/xlog.h"
#include "postmaster/walwriter.h"
}

namespace parvac::io
{

void nudge_wal_writer()
{
    static XLogRecPtr nudged_at;
    // With less, it would write but not flush.
    const XLogRecPtr step = XLogRecPtr{XLOG_BLCKSZ} * (Max(WalWriterFlushAfter, 128) + 1);
    if (XactLastRecEnd >= nudged_at + step) {
        nudged_at = XactLastRecEnd;
        XLogSetAsyncXactLSN(nudged_at); // as an asynchronous commit does
    }
}

} // namespace parvac::io
