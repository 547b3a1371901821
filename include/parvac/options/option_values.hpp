// The names and ranges of the table options, and their text form.
#pragma once

#include <optional>

namespace parvac::options
{

inline constexpr const char *workers_option = "autovacuum_parallel_workers";
inline constexpr const char *weight_option = "parvac.cost_weight";
inline constexpr const char *naptime_option = "parvac.naptime";
inline constexpr const char *scheduled_option = "parvac.scheduled";

// The options that one table sets itself. The functions that take an elevel report bad input at
// that level, and return false or nothing if it is below ERROR.
struct OptionValues {
    std::optional<int> workers;
    std::optional<double> weight;
    std::optional<double> naptime; // in seconds
    std::optional<bool> scheduled;

    [[nodiscard]] bool empty() const { return !workers && !weight && !naptime && !scheduled; }

    // Refuses an option that is already set.
    bool set(const char *name, const char *value, int elevel);

    // Ignores an unknown name, as the server's RESET does.
    void reset(const char *name);

    // These values, with the gaps filled from the others.
    [[nodiscard]] OptionValues or_else(const OptionValues &others) const;
};

// A label reads like the inside of SET (...): "autovacuum_parallel_workers=4,
// parvac.cost_weight=2".
std::optional<OptionValues> parse_label(const char *label, int elevel);

// nullptr if no option is set.
const char *format_label(const OptionValues &values);

// Tells the user if a setting holds autovacuum below the workers that were asked for.
void notice_if_capped(const OptionValues &values);

} // namespace parvac::options
