#include "parvac/model/warning_limit.hpp"

namespace parvac::model
{

bool WarningLimit::admits(std::uint64_t cause, Time now)
{
    constexpr std::chrono::minutes pause(10);

    Report *expired = nullptr;
    for (Report &report : reports_) {
        if (!report.at || now - *report.at >= pause)
            expired = &report;
        else if (report.cause == cause)
            return false;
    }
    if (expired != nullptr)
        *expired = {cause, now};
    return expired != nullptr;
}

} // namespace parvac::model
