/* The names that a trace needs from one module, kept in a file of the trace. With them a report
 * reads the same when that module has been rebuilt, or on another machine. */
#pragma once

#include "symbols/frame.h"
#include "symbols/variables.h"

typedef struct {
    const char *name, *file; /* either may be NULL */
    uint32_t line;
} StoredScope;

/* Each table is by offset. */
typedef struct {
    GHashTable *scopes;       /* GArrays of StoredScope: the inlined ones first */
    GHashTable *variables[2]; /* Variable; the second are thread-local */
} StoredNames;

StoredNames *stored_names_new(void);
/* NULL if there is no such file, or if it is damaged. */
StoredNames *stored_names_read(const char *path);
bool stored_names_write(StoredNames *names, const char *path);
void stored_names_free(StoredNames *names);
