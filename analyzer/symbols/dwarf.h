/* Lines and inlined calls from DWARF. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdint.h>

enum { MAX_SCOPES = 48 };

typedef struct {
    const char *name, *file; /* NULL if unknown; `name` may be mangled */
    int line;
} Scope;

typedef struct DebugInfo DebugInfo;

/* NULL if the module has none. */
DebugInfo *debug_info_open(Dwfl_Module *module);

/* Fills zeroed `scopes`, innermost first. Returns how many: at least one. */
int debug_info_scopes(DebugInfo *info, uint64_t address, Scope scopes[static MAX_SCOPES]);

/* Takes the two entries that dwarf_get_units gives. Split DWARF has all but lines in the second. */
Dwarf_Die *unit_with_entries(Dwarf_Die *unit, Dwarf_Die *split);
