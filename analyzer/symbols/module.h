/* Names addresses in one ELF file, with libdw. A file that is not the one that ran has only the
 * names that the trace has stored, and else gives a warning. Not thread-safe. */
#pragma once

#include "symbols/debug_files.h"
#include "symbols/frame.h"
#include "symbols/shapes.h"
#include "symbols/variables.h"

typedef struct Module Module;

/* Shared by every image that loaded the same file. */
Module *module_for(const ModuleNote *note);

/* The frames at an offset: inlined ones first, then the function that they are in. */
const Stack *module_frames(Module *module, uint64_t offset);

/* Only that function, with no line. It needs no debug information. */
const Stack *module_function(Module *module, uint64_t offset);

/* The file that is at `path` now, or NULL. A process may be waiting, so no debug file is sought. */
Module *module_running_here(const char *path);

/* The variable at an offset in the module, which may be NULL, or in its TLS. */
Variable module_variable(Module *module, uint64_t offset, bool thread_local);

/* 0 if the module, which may be NULL, has no such variable. */
uint64_t module_variable_offset(Module *module, const char *name);

bool module_has_function(Module *module, const char *name);
/* What to add to its offsets, if its first byte is mapped at `start`. */
uint64_t module_bias(Module *module, uint64_t start);

/* The pointer at an offset in one of its variables, if its debug information has one; or NULL. */
const Link *module_link(Module *module, uint64_t offset);

/* Whether these words are among its constants. */
bool module_mentions(Module *module, const char *words);

/* Adds the names at these sets of offsets to the trace's file for the module (stored_names.h). */
void module_store_names(Module *module, GHashTable *frames, GHashTable *const variables[2]);

/* A sentence for each module whose names were wanted and could not be had. */
const GPtrArray *module_warnings(void);
