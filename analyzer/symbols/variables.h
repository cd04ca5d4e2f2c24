/* Names a place in a global variable as the source does, from DWARF. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdint.h>

/* Both are interned. */
typedef struct {
    const char *members; /* the way in from the variable, such as ".open" or "[].next"; may be "" */
    const char *type;    /* of what lies at the end of that way; NULL if unknown */
} Field;

typedef struct {
    const char *name; /* NULL if it has no symbol */
    uint64_t start;
    Field field; /* all NULL where it was not sought */
} Variable;

/* `variable` is the address at which the variable starts, and `within` an offset into it. The way
 * ends at a standard library's type. */
Field field_at(Dwfl_Module *module, uint64_t variable, uint64_t within);
