/* Leaks described by function names alone, so that they are the same after a rebuild, a moved line
 * or ASLR. Baselines store these, and `diff` compares them. */
#pragma once

#include "report/model/report.h"

typedef struct {
    const char *domain;
    GPtrArray *names;                 /* interned, innermost first */
    bool spread;                      /* `names` starts at a caller of the allocations */
    double per_second, per_iteration; /* the second is NAN without marks */
    const Finding *finding;           /* NULL in a baseline */
} Known;

typedef enum {
    CHANGE_NEW,
    CHANGE_FASTER,
    CHANGE_SLOWER,
    CHANGE_SAME,
    CHANGE_STOPPED,
    CHANGE_UNSURE /* only `diff` sets this */
} ChangeKind;

typedef struct {
    ChangeKind kind;
    const Known *before, *after; /* NULL when new, and when stopped */
} Change;

GPtrArray *known_list(void);
/* The report's findings, with the inconclusive ones and unexplained resident growth. */
GPtrArray *known_from(const Report *report);

/* Pairs two lists up. Returns Changes, by kind. */
GArray *known_compare(const GPtrArray *before, const GPtrArray *after);

/* after / before: per iteration if both have marks, else per second. */
double known_ratio(const Known *before, const Known *after);
