/* Names a place in a global variable as the source does, from DWARF. */
#pragma once

#include "base/base.h"

#include <elfutils/libdwfl.h>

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

/* The variables in the units of a module's DWARF that have been read so far. It starts as zeros. */
typedef struct {
    GHashTable *types; /* Dwarf_Die, by address */
    Dwarf_CU *last;
} VariableIndex;

/* `variable` is the address at which the variable starts, and `within` an offset into it. The way
 * ends at a standard library's type. */
Field field_at(VariableIndex *index, Dwfl_Module *module, uint64_t variable, uint64_t within);

/* ---- Single entries of DWARF ---- */

/* 0 unless it has a fixed one. */
uint64_t variable_address(Dwarf_Die *variable);
bool type_of(Dwarf_Die *die, Dwarf_Die *type);
/* These two may return NULL. */
const char *type_name(Dwarf_Die type);
const char *declaring_file(Dwarf_Die *die);
/* Moves `type` to its member that holds `*within`, and adds that step to `way`. */
bool enter_member(Dwarf_Die *type, uint64_t *within, GString *way);
