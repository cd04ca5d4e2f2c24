/* Names addresses in one ELF file, with libdw. A file that is not the one that ran gives a warning
 * and no names. Not thread-safe. */
#pragma once

#include "symbols/frame.h"
#include "trace/image.h"

typedef struct Module Module;

/* Where the traced machine's files are, or NULL. Set before the first module is opened. */
extern const char *module_sysroot;

/* Shared by every image that loaded the same file. */
Module *module_for(const ModuleNote *note);

/* The frames at an offset: inlined ones first, then the function that they are in. */
const Stack *module_frames(Module *module, uint64_t offset);

/* The variable at an offset in the file that is at `path` now, or in its TLS; NULL if unknown. */
const char *module_variable(const char *path, uint64_t offset, bool thread_local);

/* A sentence for each module whose names were wanted and could not be had, and for each that
 * has an allocator built in. */
const GPtrArray *module_warnings(void);
