/* Reads a trace: a folder of images, on one time line, with the marks of all of them.
 *
 * In:  the files that the shim and `seep mark` wrote. They may be damaged, or still growing.
 * Out: for each image, its definitions (image.h), its events in time order (merge.h), and its
 *      snapshots (snapshots.h). */
#pragma once

#include "base/marks.h"
#include "trace/image.h"

typedef struct {
    char *path;
    GPtrArray *images;  /* in order of start */
    GPtrArray *skipped; /* a sentence for each file that is missing or not readable */
    Marks marks;
    guint markers;      /* how many images have a marked loop of their own */
    uint64_t origin_ns; /* the real time that is second 0 */
    GArray *
        clocks; /* Instant: the first start by each steady clock, which ties it to the wall clock */
    double duration;
    double load_start, load_end; /* of the client of --load; else 0 and INFINITY */
    Removed removed;             /* from all packs */
    TraceBound bound;            /* zeros without one */
    TraceCounts counts;          /* zeros without the size file */
    int folder;                  /* open, or -1 */
} Trace;

/* Reads the headers and the timing notes. On failure returns NULL, and `why` names the cause. */
Trace *trace_open(const char *path, const char **why);
/* As trace_open, but fails. */
Trace *trace_need(const char *path);
/* Takes in new files, and what running images have written. */
void trace_refresh(Trace *trace);
void trace_free(Trace *trace);

/* Those that count an image's iterations: its own, if other images make marks too. The caller calls
 * marks_clear. */
Marks trace_marks_for(const Trace *trace, const Image *image);

/* For a compactor: only these images of the folder. It takes them over. */
Trace *trace_of_images(const char *folder, GPtrArray *images);

/* Readers share a lock on the folder, and a compactor waits for them as long as it can. An open
 * trace holds the lock until it is released. */
void trace_hold(const Trace *trace);
void trace_release(const Trace *trace);
/* Whether a compactor has changed an image that was running; under a bound, any image. */
bool trace_is_overtaken(const Trace *trace);

/* The paths of the folder's trace files, or of its packs, sorted. */
GPtrArray *trace_files(const char *folder);
GPtrArray *trace_packs(const char *folder);
/* Whether a file name is one that seep puts in a trace folder. */
bool trace_owns(const char *name);
double trace_now(const Trace *trace);

/* As of the last refresh. `pid` is 0 for any process. The second is true during an exec too, when
 * no image is running. */
bool trace_is_running(const Trace *trace, int pid);
bool trace_goes_on(const Trace *trace, int pid);
