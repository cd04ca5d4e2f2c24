/* Numbers the loaded objects that appear in stacks, and notes what names them afterwards. Code is
 * noticed when a stack first runs through it; nothing wraps dlopen or takes the loader's lock. */
#pragma once

#include "base/loaded.h"
#include "base/sys.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

typedef struct {
    uintptr_t start, size;
} CodeRange;

INLINE bool code_holds(const CodeRange *range, const void *address) {
    return (uintptr_t)address - range->start < range->size;
}

/* The whole of the object that holds `address`; empty if there is none. */
CodeRange code_around(const void *address);

extern CodeRange loader_code;
/* Counts unloads. A stack remembered from before one may name the wrong code. */
extern uint32_t modules_epoch;

void modules_start(void);

/* Its note is to say that an allocator in it is recorded. */
void module_note_hooked(const struct link_map *object);

/* 0 past the limit. Only a thread that is recording may ask. */
unsigned module_number(const struct dl_find_object *found);

/* The loader frees an object's link_map as the last step of unloading it, with its lock held. So
 * every unload passes here, even one that libc starts by itself. */
void modules_loader_freed(const void *block);

/* Fills `path`, which is all zeros, with that of the object's file. */
void module_path(const struct link_map *object, char path[static PATH_MAX]);
