/* Keeps a trace folder small while programs write to it. It packs the files of ended images once
 * they are many. Under a bound it also folds old events into checkpoints, to stay within the
 * bound.
 *
 * In:  a trace folder. Only this machine's images are touched.
 * Out: checkpoints and a pack in it, which trace/ reads in place of what they replace. */
#pragma once

#include "base/base.h"
#include "trace_format.h"

typedef struct Keeper Keeper;

Keeper *keeper_new(const char *folder);
void keeper_free(Keeper *keeper);

/* Does what is due, and returns the seconds until it should be called again. */
double keeper_poll(Keeper *keeper);
/* When the command has ended. Returns whether a bounded trace still has processes that run. */
bool keeper_tidy(Keeper *keeper);

/* Why this folder's file system cannot have a bounded trace, or NULL. */
const char *keeper_refusal(const char *folder);
/* Makes the bound file, before any program or keeper starts. Its counts stay as they are. */
void keeper_set_bound(const char *folder, TraceBound bound);
