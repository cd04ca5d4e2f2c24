/* Says what each phase is to the others, and whether the image has any to judge. */
#pragma once

#include "report/verdict/names.h"
#include "report/verdict/work.h"

typedef struct {
    GArray *phases; /* Phase: all of its life, in order; or else one that is PHASE_TOO_SHORT */
    Span span;      /* from the first that is judged to the last */
    Span silent;    /* silent work beside those, in which resident memory is judged; or empty */
    Workload workload;
} Roles;

/* With `is_chosen`, the user named this image or this span, and it is no mere start-up. */
Roles roles_of(const Work *work, const SiteNames *names, bool is_chosen);

/* Says that `span` was judged after all, whatever phases it was in. */
void roles_take_in(Roles *roles, const Work *work, Span span);
