/* What a file's debug information says of the pointers in its variables, and in what they lead to.
 * Not thread-safe. */
#pragma once

#include "base/base.h"

#include <elfutils/libdwfl.h>

typedef struct Shapes Shapes;
/* The layout of a variable or of a block. */
typedef struct Shape Shape;

/* One pointer in a Shape. Its texts are interned. */
typedef struct {
    const char *via; /* the members that lead to it, such as ".sessions"; may be "" */
    const char
        *name; /* the type that it points to, or the container that it is a part of; or NULL */
    const Shape *target; /* NULL if that is unknown */
} Link;

/* NULL if the module has no debug information. It lasts as long as the program. */
Shapes *shapes_new(Dwfl_Module *module);

/* These return NULL where there is no pointer. The first is for an offset into the variable that
 * starts at `variable`, and the second for one into a block of `size` bytes. */
const Link *shapes_in_variable(Shapes *shapes, uint64_t variable, uint64_t offset);
const Link *shape_link(const Shape *shape, uint64_t offset, uint64_t size);
