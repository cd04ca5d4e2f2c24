/* Which of an image's work is judged, and whether there is enough of it. */
#pragma once

#include "report/verdict/loops.h"
#include "report/verdict/workload.h"

typedef struct {
    GArray *loops;  /* Loop: those to judge. Without enough work, one that is LOOP_TOO_SHORT. */
    Span span;      /* from the first of them to the last */
    Span silent;    /* silent work beside the loops, in which resident memory is judged; or empty */
    GArray *phases; /* Phase: all of its life, in order */
    Workload workload;
} Scope;

/* With `is_chosen`, the user named this image or this span, and it is no mere start-up. */
Scope scope_of(const Work *work, const SiteNames *names, bool is_chosen);
