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

/* Prints `text` on stderr, and puts it in the report. */
void trace_warn(const char *text);
/* Only puts it in the report. For a caller that has entered `thread`. */
void note_warning(Thread *thread, const char *text);
