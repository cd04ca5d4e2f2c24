/* SIZE, RATE and TIME as users type them. Each fails with one line that names `option`. */
#pragma once

#include "base/base.h"
#include "words.h"

typedef struct {
    double amount; /* per iteration, or per second */
    bool per_iteration;
} Rate;

typedef struct {
    enum { MOMENT_UNSET, MOMENT_END, MOMENT_PEAK, MOMENT_SECONDS, MOMENT_SHARE, MOMENT_MARK } kind;
    double value;
} Moment;

uint64_t need_size(const char *option, const char *typed);
Rate need_rate(const char *option, const char *typed);
/* A length of time, in seconds. NULL gives INFINITY. */
double need_seconds(const char *option, const char *typed);
/* NULL gives MOMENT_UNSET. "peak" is accepted only if `allow_peak`. */
Moment need_moment(const char *option, const char *typed, bool allow_peak);
