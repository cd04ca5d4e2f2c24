/* The runtimes other than Python whose frames the native stack does not show. Each has a file,
 * foreign_NAME.c, and a row in foreign.c. In a process that has one, every stack is unwound. */
#pragma once

#include "site/unwind.h"

#include <link.h>

/* Each list starts with its outermost frame. */
typedef struct {
    int native_depth; /* 0 while the unwinder's frames stand */
    int script_depth;
    Frame native[TRACE_MAX_DEPTH + 1], script[TRACE_MAX_DEPTH + 1];
} ForeignStack;

typedef struct {
    unsigned module_flag;
    /* Whether the object holds the runtime. If its frames cannot be read, this says so in the trace
     * and leaves `is_readable` false. */
    bool (*notice)(const struct link_map *object, bool *is_readable);
    /* Adds to the stack that has just been unwound. It may be called at any allocation: on any
     * thread, during a collection, and after the runtime has ended. */
    void (*describe)(Thread *thread, const Unwinder *unwinder, ForeignStack *stack);
} ForeignRuntime;

extern bool foreign_found;

/* For a newly seen object. Returns its MODULE_ flags. */
unsigned foreign_notice(const struct link_map *object);
void foreign_forget(const struct link_map *object);
void foreign_describe(Thread *thread, const Unwinder *unwinder, ForeignStack *stack);

/* ---- For the runtimes' files ---- */

typedef struct {
    const void *characters;
    size_t size;  /* in bytes */
    size_t width; /* of a character; 0 for UTF-8 */
} ForeignText;

/* The ID of a function in a script, or 0 past the limit. */
uint32_t foreign_function(Thread *thread, ForeignText name, ForeignText file);
/* Each frame is inside those that were added before it. */
void foreign_add_script(ForeignStack *stack, uint32_t function, uint32_t line);
void foreign_add_native(ForeignStack *stack, uint64_t word);
/* Says in the report that this release's frames are not read. */
void foreign_warn(const char *runtime);
