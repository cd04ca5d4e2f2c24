/* What an image did, and which of it was judged: plain data, which the model takes over. */
#pragma once

#include "base/base.h"

typedef enum {
    PHASE_JUDGED,
    PHASE_START_UP,
    PHASE_LOADING, /* a first loop with little of the work */
    PHASE_NO_LOOP, /* between or after loops: new code, or next to no calls */
} PhaseKind;

typedef struct {
    PhaseKind kind;
    double start, end; /* seconds in the trace */
    double calls;
    double iterations; /* 0 if its clock is calls */
    const char *label; /* of its marks, or NULL */
    double cpu;        /* seconds, if its clock is CPU time; else 0 */
} Phase;

/* Why an image is not judged. One that is not is a helper, if another is. */
typedef enum {
    SKIP_NONE,
    SKIP_TOO_SHORT,   /* it has too little work */
    SKIP_START_UP,    /* it ended while new stacks still appeared, as a compiler does */
    SKIP_LITTLE_WORK, /* beside another image of the trace */
} SkipReason;

typedef struct Workload {
    SkipReason skip_reason;
    bool by_marks;
    bool sat_still;           /* it has no loop, and made no call for most of its life */
    double start, end, calls; /* of all its life that was chosen */
    Phase loops;       /* from the first judged loop to the last; its calls are only theirs */
    double needs;      /* if it is too short: how many times its work would do; 0 if unknown */
    double peak, gain; /* bytes: its heap's peak, and what its growing findings gained */
    double last_loop_start;

    /* For skip_helpers. */
    const struct Workload *parent; /* of the image that started it, or NULL */
    uint64_t command;              /* a hash of its arguments */
} Workload;

/* Takes each Workload of a trace, and skips those that did little of its work. */
void skip_helpers(const GPtrArray *workloads);
