#include <algorithm>
#include <cstring>
#include <utility>

#include "parvac/daemon/lanes.hpp"
#include "parvac/daemon/skip_notices.hpp"
#include "parvac/pg/vacuum.hpp"

namespace parvac::daemon
{
namespace
{

emit_log_hook_type next_notice_hook;

bool is_about_scheduled_table(const ErrorData &message)
{
    if (message.elevel != LOG || message.sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE ||
        pg::kind_of_process() != model::RunKind::autovacuum || message.funcname == nullptr ||
        std::strcmp(message.funcname, "vacuum_open_relation") != 0)
        return false;
    // Its one argument is the table's name.
    const char *format = dgettext(message.domain, message.message_id);
    return std::ranges::any_of(tables_in_lanes(), [&](const NameData &name) {
        return std::strcmp(psprintf(format, NameStr(name)), message.message) == 0;
    });
}

void filter_notice(ErrorData *message)
{
    if (is_about_scheduled_table(*message))
        message->output_to_server = false;
    else if (next_notice_hook != nullptr)
        next_notice_hook(message);
}

} // namespace

void silence_skip_notices()
{
    next_notice_hook = std::exchange(emit_log_hook, filter_notice);
}

} // namespace parvac::daemon
