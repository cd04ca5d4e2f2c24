#include "base/units.h"

#include "base/format.h"
#include "sizes.h"

#include <math.h>
#include <string.h>

/* 0 for no unit of time. */
static double seconds_in(const char *unit) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1},       {"sec", 1},         {"second", 1}, {"m", 60},
                 {"min", 60},  {"minute", 60}, {"h", 3600},        {"hr", 3600},  {"hour", 3600},
                 {"d", 86400}, {"day", 86400}, {"week", 7 * 86400}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (is_word(unit, units[i].name) || is_word(unit, text("%ss", units[i].name)))
            return units[i].seconds;
    return 0;
}

uint64_t need_size(const char *option, const char *typed) {
    uint64_t size;
    if (!parse_size(typed, &size))
        fail("%s: '%s' is not a size such as 4096, 64KiB or 1.5MB", option, typed);
    return size;
}

Rate need_rate(const char *option, const char *typed) {
    double bytes;
    const char *rest = scan_size(typed, &bytes);
    if (rest && !*rest && bytes == 0) return (Rate){0, false}; /* the same in any unit */
    rest = !rest                                       ? NULL
           : *rest == '/'                              ? rest + 1
           : g_ascii_strncasecmp(rest, "per ", 4) == 0 ? rest + 4
                                                       : NULL;
    if (rest) {
        if (is_word(rest, "iter") || is_word(rest, "iteration")) return (Rate){bytes, true};
        if (seconds_in(rest) > 0) return (Rate){bytes / seconds_in(rest), false};
    }
    fail("%s: '%s' is not a rate such as 64KiB/iter, 1MB/s, 5MB/min or 1GB/h", option, typed);
}

Moment need_moment(const char *option, const char *typed, bool allow_peak) {
    if (!typed) return (Moment){MOMENT_UNSET, 0};
    if (is_word(typed, "end")) return (Moment){MOMENT_END, 0};
    if (allow_peak && is_word(typed, "peak")) return (Moment){MOMENT_PEAK, 0};
    const char *start = skip_blanks(typed);
    bool is_mark = g_ascii_strncasecmp(start, "mark", 4) == 0 && *skip_blanks(start + 4) == ':';
    double value;
    const char *unit = scan_decimal(is_mark ? strchr(start, ':') + 1 : start, &value);
    if (unit && is_mark && !*unit && value == floor(value)) return (Moment){MOMENT_MARK, value};
    if (unit && !is_mark) {
        if (is_word(unit, "%") && value <= 100) return (Moment){MOMENT_SHARE, value / 100};
        if (seconds_in(unit) > 0 || (!*unit && value == 0))
            return (Moment){MOMENT_SECONDS, value * seconds_in(unit)};
    }
    fail("%s: '%s' is not a time such as 90s, 5min, 50%% or mark:12", option, typed);
}

double need_seconds(const char *option, const char *typed) {
    if (!typed) return INFINITY;
    double value;
    const char *unit = scan_decimal(skip_blanks(typed), &value);
    if (!unit || value * seconds_in(unit) <= 0)
        fail("%s: '%s' is not a length of time, such as 60s or 10min", option, typed);
    return value * seconds_in(unit);
}
