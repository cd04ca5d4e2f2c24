/* Divides an image's life into loops, each of which is judged on its own, and what is left out. */
#pragma once

#include "report/verdict/names.h"
#include "report/verdict/work.h"

typedef enum {
    LOOP_MAIN,
    LOOP_LOADING,       /* a small first loop: part of start-up, and not judged */
    LOOP_MAYBE_LOADING, /* a larger first loop without marks, which other work follows */
    LOOP_MINOR,         /* a small part of the work, without marks */
    LOOP_SILENT,        /* see silence.c */
    LOOP_TOO_SHORT,     /* all there is, in a run that is too short to judge */
} LoopKind;

typedef struct {
    Span span;
    const char *label; /* of its marks; NULL if its clock is calls */
    LoopKind kind;
    double bytes; /* that it allocated */
} Loop;

/* Returns the Loops in order. They do not overlap. If there is none, `needs` is how many times its
 * work the nearest one lacks, or 0. */
GArray *loops_of(const Work *work, const SiteNames *names, double *needs);
