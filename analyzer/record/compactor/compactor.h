/* Keeps a trace folder small while programs write to it. It packs the files of ended images once
 * they are many. Under a bound it also compacts old events into checkpoints, to stay within the
 * bound.
 *
 * In:  a trace folder. Only this machine's images are touched.
 * Out: checkpoints and a pack in it, which trace/ reads in place of what they replace. */
#pragma once

#include "base/base.h"
#include "trace_format.h"

typedef struct Compactor Compactor;

Compactor *compactor_new(const char *folder);
void compactor_free(Compactor *compactor);

/* Does what is due, and returns the seconds until it should be called again. */
double compactor_poll(Compactor *compactor);
/* When the command has ended. Returns whether a bounded trace still has processes that run. */
bool compactor_tidy(Compactor *compactor);

/* Why this folder's file system cannot have a bounded trace, or NULL. */
const char *compactor_refusal(const char *folder);
/* Makes the bound file, before any program or compactor starts. Its counts stay as they are. */
void compactor_set_bound(const char *folder, TraceBound bound);
