/* What findings, stacks and processes are called. The terminal and the page both use these. */
#pragma once

#include "report/model/report.h"

/* "+4.19 MB/iter", or per second where there are no marks. */
const char *growth_text(const Growth *growth, bool handles);
const char *verdict_label(const Finding *finding);
/* Sentences on what a reader should know of a finding. The caller frees the array. */
GPtrArray *finding_remarks(const Report *report, const Finding *finding);

/* Whether a frame has a name that says something about a leak. */
static inline bool frame_tells(const Frame *frame) {
    return frame->function && !(frame->flags & IS_PLUMBING);
}
/* A frame's name without its C++ or Cython decoration. */
const char *brief_name(const Frame *frame);
/* As frame_place, of bounded length. */
const char *brief_place(const Frame *frame);
/* "libm.so.6" and "_json.cpython-311-x86_64-linux-gnu.so" without their versions and tags. */
const char *module_name(const char *path);
/* "load_batch (train.py:31)". */
const char *frame_summary(const Frame *frame);
/* The same for the user's frame, or else the first that has a name. */
const char *stack_summary(const Stack *stack);
/* "list, from train.py:12", or the name of a root. */
const char *hop_text(const Hop *hop);

/* "python train.py", cut to `width`. */
const char *command_text(const Process *process, int width);
/* "exited with 3", "killed by SIGKILL", "still running". */
const char *process_ending(const Process *process);
/* The report's `retention`, naming the process if that is not the main one. */
const char *retention_text(const Report *report);

/* "anonymous memory, from arena_new (arena.c:12)". */
const char *mapping_text(const Mapping *mapping);
/* Its stack's summary; or, for unexplained resident memory, its largest mapping. */
const char *finding_place(const Finding *finding);
/* "exited after 2.1 s". */
const char *process_life(const Process *process);

/* The package to name beside a line that is not the user's, or NULL. */
static inline const char *line_package(const Frame *line) {
    return line && !(line->flags & IS_USER) ? frame_package(line) : NULL;
}

/* "app::registry.open". */
const char *root_text(const Hop *hop);
/* A line for each part of the leak that `whole` sums, largest first; none if it has only one. */
GPtrArray *part_lines(const Finding *whole);

const char *job_part_name(JobPart part);
/* "612 MB at its peak = 350 MB in use + 250 MB copied + 12 MB files and shared memory". */
const char *job_text(const Report *report);
