/* Stage: makes the trace file.
 *
 * In:  records and notes, each put in the ring of the calling thread's recorder (thread.h, ring.h).
 * Out: this image's file (file.h), where full rings become compressed chunks (chunk.h).
 *
 * Sampling (sample.h) and folding (fold.h) keep most heap blocks out of it. Nothing here knows what
 * a stack or a hook is. */
#pragma once

#include "trace/file.h"
#include "trace/ring.h"
#include "trace/thread.h"

/* Prints `text` on stderr, and puts it in the report. `kind` is NOTE_GAP if something was not
 * recorded, so that no pass may rest on the trace, and else NOTE_WARNING. */
void trace_warn(enum trace_note kind, const char *text);
/* Puts the earlier ones in a trace that `seep attach` has just begun. */
void trace_repeat_warnings(void);
/* Only puts it in the report. For a caller that has entered `thread`. */
void note_warning(Thread *thread, enum trace_note kind, const char *text);

/* A warning for the report of this image and of its forks. It can be given before there is a trace,
 * and the second function writes those that this image lacks. */
void trace_warn_quietly(const char *text);
void note_quiet_warnings(Thread *thread);
