/* Stage: makes the hooks through which a program takes and gives back host memory, threads and
 * descriptors.
 *
 * In:  the program's calls of malloc, new, mallocx, mmap, pymalloc, open, pthread_create
 *      and seep.h.
 * Out: each call passed on to the next definition (next.h), and told to record/record.h.
 *
 * A hook that stands in for a library's function is also listed in next.h and in exports.map. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Each finds what its hooks stand in front of, and hides those that have nothing behind them. */
void cxx_find(void);
void mallocx_find(void);
void allocator_api_find(void);
void descriptor_hooks_find(void);

/* Allocators that are built into a file (built_in.h). The first is for the start. The second is for
 * each calloc of the loader's, and the third for when `seep attach` has had its turn. */
void built_in_find(void);
void built_in_follow_loader(size_t element_size);
void built_in_settle(void);

/* In a shim that came late, puts the hooks in front of the libraries that are loaded, and of those
 * to come. Call with the loader's lock held. `is_linked` picks the hooks that find their functions
 * by themselves, and so are bound by name. */
void rebind_all(bool (*is_linked)(const char *name));

/* Whether a system call that programs make through `syscall` returns a new descriptor. */
bool system_call_opens(long number);

/* Records CPython's small objects one by one, when that was asked for. Call once the interpreter
 * has a thread state: until then it may still replace its allocators. */
void pymalloc_hook(const struct link_map *interpreter);
/* From now on the hooks only pass calls on. */
void pymalloc_rest(void);
/* It has none if PYTHONMALLOC sends all objects to malloc. */
extern bool pymalloc_has_arenas;
