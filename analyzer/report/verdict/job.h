/* What the processes of one trace make of one another. None is excused for doing little. */
#pragma once

#include "report/verdict/workload.h"

typedef struct {
    Workload *workload;
    int starter;         /* the index of the image that started it, or that it replaced; or -1 */
    bool is_own_program; /* it is no mere fork of that one */
    bool has_exited;
} JobImage;

typedef struct {
    bool is_judged; /* something in it repeats */
    int unjudged;   /* the index of an image that gained much, with no phase to tell why; or -1 */
} Job;

/* Takes JobImages in the order that they began, and sets each workload's `standing`. */
Job job_of(const GArray *images);
