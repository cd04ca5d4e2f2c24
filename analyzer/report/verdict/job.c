#include "report/verdict/job.h"

#include "base/marks.h"

#include <math.h>

/* An image with no steady phase leaves a doubt if it gains this share of the job's largest process.
 */
#define MATERIAL_SHARE 0.05

typedef struct {
    double start, end;
    double resident;  /* of its largest process */
    double last_loop; /* when its last steady work began */
} Whole;

static Whole whole_of(const GArray *images) {
    Whole whole = {INFINITY};
    FOR_EACH_VALUE (JobImage, image, images) {
        const Workload *workload = image->workload;
        whole.start = fmin(whole.start, workload->start),
        whole.end = fmax(whole.end, workload->end);
        whole.resident = fmax(whole.resident, workload->resident);
    }
    FOR_EACH_VALUE (JobImage, image, images) {
        const Phase *longest = &image->workload->longest;
        if (phase_seconds(longest) >= MINOR_SHARE * (whole.end - whole.start))
            whole.last_loop =
                fmax(whole.last_loop, longest->start + MINOR_SHARE * phase_seconds(longest));
    }
    return whole;
}

/* A process that loads and then forks its workers has its steady phase in them. */
static void pass_phase_to_starters(const GArray *images, const JobImage *image) {
    const Workload *own = image->workload;
    for (int at = image->starter; at >= 0; at = AT(JobImage, images, at).starter) {
        Workload *starter = AT(JobImage, images, at).workload;
        Phase *successor = &starter->standing.successor;
        if (own->start < starter->nearly_over) continue;
        if (successor->end <= 0) successor->start = own->start;
        successor->end = fmax(successor->end, own->end);
        successor->calls += own->calls, successor->bytes += own->loops.bytes;
        successor->label = successor->label ?: own->longest.label,
        successor->cpu += own->longest.cpu;
    }
}

Job job_of(const GArray *images) {
    Whole whole = whole_of(images);
    FOR_EACH_VALUE (JobImage, image, images) {
        Workload *workload = image->workload;
        double life = workload->end - workload->start, rest = whole.end - whole.start - life;
        bool comes_before = workload->end <= whole.last_loop;
        /* A compiler may be most of a small build, but most of its life is start-up. */
        workload->standing =
            (Standing){image->starter >= 0 && image->is_own_program && image->has_exited &&
                       (is_minor_beside(life, rest) ||
                        (workload->steady_seconds < life / 2 && !is_minor_beside(rest, life)))};
        workload->standing.largest = whole.resident;
        workload->standing.prepares = workload->standing.is_step && comes_before &&
                                      is_minor_beside(workload->resident, whole.resident);
        pass_phase_to_starters(images, image);
    }
    Job job = {.unjudged = -1};
    int steps = 0;
    double most = MATERIAL_SHARE * whole.resident;
    for (guint i = 0; i < images->len; i++) {
        Workload *workload = AT(JobImage, images, i).workload;
        steps += workload->standing.is_step;
        job.is_judged |= !workload->skip_reason || steps >= LEAST_MARKS;
        if (workload->skip_reason && workload->late_gain > most && !workload->standing.is_step &&
            workload->end > whole.last_loop &&
            workload->end - workload->start >= MINOR_SHARE * (whole.end - whole.start))
            job.unjudged = (int)i, most = workload->late_gain;
    }
    return job;
}
