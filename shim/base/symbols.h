/* Dynamic symbols, read straight from loaded objects. dlsym would take the loader's lock, allocate
 * and clobber dlerror, none of which a hook inside malloc may do. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* The loaded object that holds `address`, or NULL. Takes no lock. */
struct link_map *object_at(const void *address);
struct link_map *object_self(void);

/* An object's program headers, or NULL. */
const ElfW(Phdr) * object_headers(const struct link_map *object, int *count);

/* What `object` defines under `name`, or NULL. */
void *symbol_in(const struct link_map *object, const char *name);

/* The first definition in the process, and the first after the shim's own. These walk the list of
 * objects, so call them only at start-up. */
void *symbol_first(const char *name);
void *symbol_next(const char *name);

/* Makes later look-ups of `name` in `object` give `target`; NULL makes them find nothing there. */
void symbol_redirect(const struct link_map *object, const char *name, const void *target);

/* Points each import of `object` at what `choose` returns for its name, unless that is NULL. */
void symbol_rebind_imports(const struct link_map *object, void *(*choose)(const char *name));
