/* Names generated code from the jit-PID.dump that LLVM writes for perf, as Julia does with
 * ENABLE_JITPROFILING=1. */
#pragma once

#include "symbols/generated.h"

/* Looks beside the trace, and then under $JITDUMPDIR or the home folder. Empty without a dump. */
GArray *jit_dump_read(const Image *image);

/* Removes the dumps that were written into a trace folder. */
void jit_dump_remove(const char *folder);
