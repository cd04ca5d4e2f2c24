/* What an image did: plain data, which the model takes over. */
#pragma once

#include "base/base.h"

/* The buckets after `start`, up to and with `end`. So it begins at the end of bucket `start`. */
typedef struct {
    int start, end;
} Span;

/* The first three are *steady*: the same sites are called again and again. */
typedef enum {
    PHASE_MAIN,      /* what rises through it is growing */
    PHASE_PASSING,   /* other work follows it, or it is a minor one after the main work */
    PHASE_LOADING,   /* it is minor beside a steady one after it */
    PHASE_START_UP,  /* new code, before a steady phase */
    PHASE_NO_LOOP,   /* new code after the last steady phase, or next to no calls */
    PHASE_TOO_SHORT, /* the nearest thing to a loop, in an image that has none */
} PhaseKind;

typedef struct {
    PhaseKind kind;
    Span span;
    double start, end;   /* seconds in the trace */
    double calls, bytes; /* that it allocated */
    double iterations;   /* 0 if its clock is not marks */
    const char *label;   /* of its marks, or NULL */
    double cpu;          /* seconds, if its clock is CPU time; else 0 */
    bool is_timed;       /* its clock is time, and not calls */
    bool is_minor;       /* beside an earlier phase */
    /* Of a marked loop: when the later phases end that go on with some of its work; or 0. */
    double goes_on_until;
} Phase;

static inline double phase_seconds(const Phase *phase) { return phase->end - phase->start; }
static inline bool phase_is_judged(const Phase *phase) { return phase->kind <= PHASE_PASSING; }

/* A part is *minor* if it is less than this share of the whole. */
#define MINOR_SHARE 0.25
static inline bool is_minor_beside(double part, double rest) {
    return part < MINOR_SHARE * (part + rest);
}

/* What an unmarked phase is, given steady work of another kind after it. */
PhaseKind phase_kind_before(const Phase *phase, const Phase *later);

/* Why an image has no phase to judge. */
typedef enum {
    SKIP_NONE,
    SKIP_TOO_SHORT, /* it has too little work */
    SKIP_START_UP,  /* it ended while new stacks still appeared, as a compiler does */
} SkipReason;

/* What the other processes of its job make of an image; see job.h. */
typedef struct {
    bool is_step;    /* it ran a program of its own to the end, as one of the job's stages */
    bool prepares;   /* it was small as well, and the job's steady work came after it */
    double largest;  /* the resident bytes of the job's largest process */
    Phase successor; /* the work of the processes that it started once it had made most of its calls
                      */
} Standing;

typedef struct {
    SkipReason skip_reason;
    bool by_marks;
    bool sat_still;           /* it has no loop, and made no call for most of its life */
    double start, end, calls; /* of all its life that was chosen */
    Phase loops;           /* from the first judged phase to the last; its calls are only theirs */
    Phase longest;         /* of those */
    double nearly_over;    /* when those had made all but a minor part of their calls */
    double steady_seconds; /* of all those */
    double needs;          /* if it is too short: how many times its work would do; 0 if unknown */
    double resident;       /* bytes, where its work ends; or its heap, if that is more */
    double files;          /* the bytes of mapped files that are resident there */
    double late_gain;      /* of `resident`, in the second half of its life */
    Standing standing;
} Workload;
