/* Finds functions in libraries that may have been opened late, and with RTLD_LOCAL, where
 * RTLD_NEXT does not look. Holds the loader's list lock while it searches; leaves dlerror alone. */
#pragma once

#include "base/symbols.h"

/* The first definition in an object that was loaded after `object`, or NULL. */
void *loaded_after(const struct link_map *object, const char *name);

/* The first definition after the shim's, or NULL. `cache` starts as NULL, and spares the search for
 * as long as its library stays loaded. */
void *loaded_next(const char *name, void **cache);
