#include "report/verdict/workload.h"

#include <math.h>

/* Work, or memory, is little beside this many times as much. */
#define OUTWEIGHED 20
/* Programs that only prepare another's loop, as compilers do, are its helpers if all their own
 * loops last less than this share of the job. */
#define PREPARATION_SHARE 0.1
/* A loop's start is known to within a few buckets, which is this share of its image's life. */
#define START_DOUBT 0.03

/* The calls that `other` made while the image's loops ran, if it kept an even pace. */
static double calls_beside(const Workload *image, const Workload *other) {
    double overlap = fmin(image->loops.end, other->end) - fmax(image->loops.start, other->start);
    return overlap > 0 ? other->calls * overlap / (other->end - other->start) : 0;
}

/* Whether its work began before the last loop of another program that started it. */
static bool prepares_for_starter(const Workload *image) {
    for (const Workload *starter = image->parent; starter; starter = starter->parent)
        if (starter->command != image->command && !starter->skip_reason &&
            image->loops.start <=
                starter->last_loop_start + START_DOUBT * (starter->end - starter->start))
            return !image->skip_reason && !image->by_marks;
    return false;
}

static void skip_preparations(const GPtrArray *workloads, double job_seconds) {
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    double seconds = 0;
    FOR_EACH (Workload, image, workloads) {
        if (!prepares_for_starter(image)) continue;
        g_ptr_array_add(found, image);
        seconds += image->loops.end - image->loops.start;
    }
    FOR_EACH (Workload, image, found)
        if (seconds < PREPARATION_SHARE * job_seconds) image->skip_reason = SKIP_LITTLE_WORK;
}

void skip_helpers(const GPtrArray *workloads) {
    double most_calls = 0, peak = 0, start = INFINITY, end = 0;
    const Workload *unjudged = NULL; /* the busiest */
    FOR_EACH (Workload, image, workloads) {
        if (image->skip_reason == SKIP_LITTLE_WORK) image->skip_reason = SKIP_NONE;
        if (!image->skip_reason) most_calls = fmax(most_calls, image->loops.calls);
        if (image->skip_reason && (!unjudged || image->calls > unjudged->calls)) unjudged = image;
        peak = fmax(peak, image->peak);
        start = fmin(start, image->start), end = fmax(end, image->end);
    }
    FOR_EACH (Workload, image, workloads) {
        /* However few its calls, what lasts and gains much would end a long job. */
        bool matters = image->by_marks || (image->end - image->start > (end - start) / 2 &&
                                           image->gain * OUTWEIGHED > peak);
        double others = fmax(most_calls, unjudged ? calls_beside(image, unjudged) : 0);
        if (!image->skip_reason && !matters && image->loops.calls * OUTWEIGHED < others)
            image->skip_reason = SKIP_LITTLE_WORK;
    }
    skip_preparations(workloads, end - start);
}
