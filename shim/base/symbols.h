/* Dynamic symbols, read straight from loaded objects. dlsym would take the loader's lock, allocate
 * and clobber dlerror, none of which a hook inside malloc may do. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Not strcmp, which may belong to a library that is still starting. */
bool same_name(const char *a, const char *b);

/* The loaded object that holds `address`, or NULL. Takes no lock. */
struct link_map *object_at(const void *address);
struct link_map *object_self(void);
/* The first in the loader's list. */
const struct link_map *object_program(void);
/* Whether `seep attach` loaded the shim. It is then last in the list, and acts as if it were
 * second.
 */
bool object_came_late(void);

/* An object's program headers, or NULL. */
const ElfW(Phdr) * object_headers(const struct link_map *object, int *count);

/* False for one that the loader has only mapped so far. None of its code has run then. */
bool object_is_relocated(const struct link_map *object);
bool object_imports(const struct link_map *object, const char *name);

/* Stores a pointer, also where an object's data is read-only. */
void object_store(void **place, void *value);
/* Whether `text` is among an object's bytes. */
bool object_mentions(const struct link_map *object, const char *text);

/* What `object` defines under `name`, or NULL. */
void *symbol_in(const struct link_map *object, const char *name);

/* The first definition from `object` on, the first in the process, and the first after the shim's
 * own. These walk the list of objects, so call them only at start-up or under the loader's lock. */
void *symbol_from(const struct link_map *object, const char *name);
void *symbol_first(const char *name);
void *symbol_next(const char *name);

/* Each function that the shim exports, and has not hidden. */
void symbols_visit_own(void (*visit)(const char *name, void *function));

/* Makes later look-ups of `name` in `object` give `target`; NULL makes them find nothing there. */
void symbol_redirect(const struct link_map *object, const char *name, const void *target);

typedef enum { IMPORTED_CALLS, IMPORTED_DATA } ImportKind;

/* A place in an object that the loader fills with a symbol's address. */
typedef struct {
    const char *name;
    bool is_variable;
    bool is_own;     /* the object defines the symbol too */
    bool is_address; /* the place holds the symbol's address and nothing else */
    void **place;
} Import;

typedef struct {
    const ElfW(Rela) * at, *end;
    const ElfW(Sym) * symbols;
    const char *names;
    uintptr_t bias;
} Imports;

Imports imports_of(const struct link_map *object, ImportKind kind);
/* Returns false after the last. */
bool imports_next(Imports *imports, Import *import);

/* Points each imported function of `object` at what `choose` returns for its name, unless that is
 * NULL.
 */
void symbol_rebind_imports(const struct link_map *object, void *(*choose)(const char *name));

/* These two go by the loader's own copy of an object's headers, from dl_iterate_phdr.
 * object_headers finds none after patchelf. */
Imports segments_imports(const struct dl_phdr_info *object, ImportKind kind);
bool segments_store(const struct dl_phdr_info *object, void **place, void *value);
