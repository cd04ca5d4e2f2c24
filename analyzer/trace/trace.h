/* A trace: a folder of process images, on one time line, with the marks of all of them. */
#pragma once

#include "trace/image.h"

#define MARKS_FILE_HEADER "seep marks 1"

typedef struct {
    double time;
    const char *text;
} MarkLabel;

/* In time order. Very many marks are thinned, and `counts` then steps by more than one. */
typedef struct {
    GArray *times, *counts; /* doubles; counts[i] iterations had ended at times[i] */
    GArray *labels;         /* MarkLabel, wherever the label changes */
} Marks;

typedef struct {
    char *path;
    GPtrArray *images;  /* in order of start */
    GPtrArray *skipped; /* a sentence for each file that is not readable as a trace */
    Marks marks;
    uint64_t origin_ns; /* the real time that is second 0 */
    double duration;
} Trace;

/* Reads the headers and the timing notes. On failure returns NULL, and `why` names the cause. */
Trace *trace_open(const char *path, const char **why);
/* As trace_open, but fails. */
Trace *trace_need(const char *path);
/* Takes in new files, and what running images have written. */
void trace_refresh(Trace *trace);
void trace_free(Trace *trace);

/* The paths of the folder's trace files, sorted. */
GPtrArray *trace_files(const char *folder);
/* Whether a file name is one that seep puts in a trace folder. */
bool trace_owns(const char *name);
double trace_now(const Trace *trace);

/* The iterations that had ended by `time`. */
double marks_before(const Marks *marks, double time);

/* Runs `work(item, context)` for each item, on all processors. */
void in_parallel(GPtrArray *items, GFunc work, void *context);
