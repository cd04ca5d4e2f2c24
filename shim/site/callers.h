/* A slow walk up the stack that needs no recorder, and so works while the shim is asleep. */
#pragma once

#include <link.h>
#include <stdint.h>

typedef struct {
    uintptr_t sp, pc, bp;
    uintptr_t readable_page; /* the last that was probed */
} Callers;

/* The callers of the function whose frame is given. */
Callers callers_of(void *const *frame);
/* The library of the next one, innermost first. NULL at the end, and at code that is in none. */
const struct link_map *callers_next(Callers *callers);
