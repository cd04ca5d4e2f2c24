/* Suppressions, in LeakSanitizer's format and in Valgrind's. One file may mix the two. */
#pragma once

#include "symbols/symbols.h"

typedef struct {
    const char *name, *file; /* `name` is the pattern, or Valgrind's entry name */
    int line;
    guint number; /* its place among all entries, from 1 */
    bool used;
    const char *pattern; /* LeakSanitizer's; NULL for Valgrind's */
    GPtrArray *frames;   /* Valgrind's lines */
} Suppression;

typedef struct {
    GPtrArray *entries; /* Suppression, in the order of the files */
    /* Most entries need some text to be in a stack, and are tried only on stacks that may have it.
     */
    GHashTable *by_text, *for_frame;
    GPtrArray *for_any_stack;
} Suppressions;

/* Reads each of `paths`, which may be NULL. Fails, naming the file and line, on a malformed one. */
Suppressions *suppressions_read(char *const *paths);

/* The number of the first entry that hides a site, or 0. Marks all that do as used. `suppressions`
 * may be NULL. */
guint suppressions_hide(const Suppressions *suppressions, Namer *namer, uint32_t site,
                        enum trace_call call);
