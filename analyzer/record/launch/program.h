/* Finds the files that a run needs, and says why a program could not be traced. */
#pragma once

#include <stdbool.h>

/* The path of a command. If there is none, says so, sets `status` as a shell would, returns NULL.
 */
char *program_find(const char *name, int *status);

/* Both return what LD_PRELOAD should list, or fail. */
const char *program_find_shim(bool is_for_preload);
const char *program_find_allocator(const char *typed);

/* Both return the end of a sentence. `error` is what exec gave. */
const char *program_why_failed(const char *path, int error);
const char *program_why_untraced(const char *path, const char *folder);
/* The same for a file that can never have the shim; NULL for any other. */
const char *program_obstacle(const char *path);
