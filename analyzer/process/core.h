/* More of a Space that space_of_core has made. Its file is not to be trusted. */
#pragma once

#include "process/space.h"
#include "trace_format.h"

#define CUT_SHORT "it is cut short; raise `ulimit -c`"

/* Gives the paths of the files that may be the one with this first page. */
typedef const GSList *CopyFinder(void *head, size_t size);

/* A core leaves out what its mapped files have. This looks for each under `sysroot`, which may be
 * NULL, and then in its own place. Returns the paths of the programs and libraries that are not
 * there, or that differ from what the core has of them. */
GPtrArray *core_find_files(Space *space, const char *sysroot, CopyFinder *copies_of);

/* The bytes of a range within one area that the file has, but for pages of zeros that it skips. */
uint64_t core_touched_bytes(const Space *space, TraceRange range);
/* False if its filter has left out anonymous memory. */
bool core_has_heap(const Space *space);

/* Returns a descriptor for a plain file with the core's bytes; or -1, with `why`. */
int core_open(const char *path, const char **why);
