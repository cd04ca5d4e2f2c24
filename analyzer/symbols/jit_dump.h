/* Names generated code from the jit-PID.dump that LLVM writes for perf, as Julia does with
 * ENABLE_JITPROFILING=1. */
#pragma once

#include "symbols/generated.h"

/* Looks under $JITDUMPDIR, or else the home folder. An empty array if there is no dump. */
GArray *jit_dump_read(const Image *image);
