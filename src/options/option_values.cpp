#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "parvac/options/option_values.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "common/shortest_dec.h"
#include "lib/stringinfo.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/guc.h"
}

namespace parvac::options
{
namespace
{

template <typename Number> struct Range {
    Number min;
    Number max;
    int unit = 0;
};

constexpr Range<int> workers_range{.min = -1, .max = 1024};
constexpr Range<double> weight_range{.min = 0.01, .max = 100};
constexpr Range<double> naptime_range{.min = 1, .max = 24 * 60 * 60, .unit = GUC_UNIT_S};

// Keeps a label out of the TOAST table, which a vacuum's snapshot could not safely read.
constexpr int max_label_length = 500;

bool parse_number(const char *text, int *number, int unit, const char **hint)
{
    return parse_int(text, number, unit, hint);
}

bool parse_number(const char *text, double *number, int unit, const char **hint)
{
    return parse_real(text, number, unit, hint);
}

bool is_repeated(bool is_set, const char *name, int elevel)
{
    if (is_set)
        ereport(elevel, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("parameter \"%s\" specified more than once", name));
    return is_set;
}

template <typename Number>
bool set_number(std::optional<Number> &option, Range<Number> range, const char *name,
                const char *value, int elevel)
{
    if (is_repeated(option.has_value(), name, elevel))
        return false;

    Number number{};
    const char *hint = nullptr;
    const bool parsed = parse_number(value, &number, range.unit, &hint);
    if (parsed && number >= range.min && number <= range.max) {
        option = number;
        return true;
    }

    const char *kind = std::is_integral_v<Number> ? "integer" : "floating point";
    const char *unit = range.unit == GUC_UNIT_S ? "s" : "";
    ereport(elevel, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            parsed ? errmsg("value %s out of bounds for option \"%s\"", value, name)
                   : errmsg("invalid value for %s option \"%s\": %s",
                            range.unit == GUC_UNIT_S ? "time" : kind, name, value),
            errdetail("Valid values are between \"%g%s\" and \"%g%s\".",
                      static_cast<double>(range.min), unit, static_cast<double>(range.max), unit),
            range.unit != 0 && hint != nullptr ? errhint("%s", hint) : 0);
    return false;
}

bool set_flag(std::optional<bool> &option, const char *name, const char *value, int elevel)
{
    if (is_repeated(option.has_value(), name, elevel))
        return false;

    bool flag = false;
    if (parse_bool(value, &flag)) {
        option = flag;
        return true;
    }
    ereport(elevel, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid value for boolean option \"%s\": %s", name, value));
    return false;
}

char *trim(char *text)
{
    while (scanner_isspace(*text))
        text++;
    for (char *end = text + strlen(text); end > text && scanner_isspace(end[-1]); end--)
        end[-1] = '\0';
    return text;
}

} // namespace

bool OptionValues::set(const char *name, const char *value, int elevel)
{
    if (strcmp(name, workers_option) == 0)
        return set_number(workers, workers_range, name, value, elevel);
    if (strcmp(name, weight_option) == 0)
        return set_number(weight, weight_range, name, value, elevel);
    if (strcmp(name, naptime_option) == 0)
        return set_number(naptime, naptime_range, name, value, elevel);
    if (strcmp(name, scheduled_option) == 0)
        return set_flag(scheduled, name, value, elevel);

    ereport(elevel, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unrecognized parameter \"%s\"", name),
            errhint("The table options of parvac are \"%s\", \"%s\", \"%s\" and \"%s\".",
                    workers_option, weight_option, naptime_option, scheduled_option));
    return false;
}

void OptionValues::reset(const char *name)
{
    if (strcmp(name, workers_option) == 0)
        workers.reset();
    else if (strcmp(name, weight_option) == 0)
        weight.reset();
    else if (strcmp(name, naptime_option) == 0)
        naptime.reset();
    else if (strcmp(name, scheduled_option) == 0)
        scheduled.reset();
}

OptionValues OptionValues::or_else(const OptionValues &others) const
{
    return {.workers = workers ? workers : others.workers,
            .weight = weight ? weight : others.weight,
            .naptime = naptime ? naptime : others.naptime,
            .scheduled = scheduled ? scheduled : others.scheduled};
}

std::optional<OptionValues> parse_label(const char *label, int elevel)
{
    if (strlen(label) > max_label_length) {
        ereport(elevel, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("parvac label is longer than %d bytes", max_label_length));
        return std::nullopt;
    }

    OptionValues values;
    for (char *rest = pstrdup(label); rest != nullptr;) {
        char *value = strsep(&rest, ",");
        char *name = trim(strsep(&value, "="));
        if (value == nullptr) {
            ereport(elevel, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("invalid parvac label \"%s\"", label),
                    errhint("Write a list such as '%s=4, %s=2', or NULL to remove the options.",
                            workers_option, weight_option));
            return std::nullopt;
        }
        const char *folded =
            downcase_identifier(name, static_cast<int>(strlen(name)), false, false);
        if (!values.set(folded, trim(value), elevel))
            return std::nullopt;
    }
    return values;
}

const char *format_label(const OptionValues &values)
{
    if (values.empty())
        return nullptr;

    StringInfoData label;
    initStringInfo(&label);
    const auto add = [&](const char *name, const char *value) {
        appendStringInfo(&label, "%s%s=%s", label.len > 0 ? ", " : "", name, value);
    };
    if (values.workers)
        add(workers_option, psprintf("%d", *values.workers));
    if (values.weight)
        add(weight_option, double_to_shortest_decimal(*values.weight));
    if (values.naptime)
        add(naptime_option, psprintf("%ss", double_to_shortest_decimal(*values.naptime)));
    if (values.scheduled)
        add(scheduled_option, *values.scheduled ? "on" : "off");
    return label.data;
}

void notice_if_capped(const OptionValues &values)
{
    struct Cap {
        const char *setting;
        int workers;
    };
    const std::array caps = {
        Cap{"parvac.autovacuum_max_parallel_workers", autovacuum_max_parallel_workers},
        Cap{"max_parallel_workers", max_parallel_workers},
        Cap{"parvac.autovacuum_pool_size", autovacuum_pool_limit()}};

    const int wanted = values.workers.value_or(0);
    const Cap lowest = std::ranges::min(caps, {}, &Cap::workers);
    if (wanted <= lowest.workers)
        return;

    StringInfoData too_low;
    initStringInfo(&too_low);
    for (const Cap &cap : caps)
        if (cap.workers < wanted)
            appendStringInfo(&too_low, "%s\"%s\"", too_low.len > 0 ? ", " : "", cap.setting);
    ereport(
        NOTICE,
        errmsg("\"%s\" is capped at %d by \"%s\"", workers_option, lowest.workers, lowest.setting),
        errhint("To allow %d, raise %s.", wanted, too_low.data));
}

} // namespace parvac::options
