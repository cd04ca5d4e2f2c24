/* Turns a site into a stack: names its native frames, and weaves its Python frames in.
 *
 * In:  an image's definitions, and the files of the modules that it loaded.
 * Out: Stacks of Frames (frame.h), each frame marked with whose code it is. */
#pragma once

#include "symbols/frame.h"
#include "symbols/variables.h"
#include "trace/image.h"

typedef struct Namer Namer;

/* Needs the image's definitions for as long as it is used. Different namers may run at once. */
Namer *namer_new(const Image *image);
/* A quick one, whose native frames have only a module and an address. */
Namer *namer_without_files(const Image *image);
void namer_free(Namer *namer);

/* Starts at the allocator's caller. With `all_frames` it keeps the interpreter's C functions and
 * operator new. */
const Stack *namer_stack(Namer *namer, uint32_t site, bool all_frames);

/* The image's module at `path`, or NULL. */
const ModuleNote *namer_module(const Namer *namer, const char *path);
/* Whether these words are among a module's constants. */
bool namer_mentions(const ModuleNote *note, const char *words);
/* Whether the image's module at `path` came with the system or with a package. */
bool namer_is_installed(const Namer *namer, const char *path);
/* The variable at an offset in the image's module at `path`, or in its TLS. */
Variable namer_variable(const Namer *namer, const char *path, uint64_t offset, bool thread_local);

/* The functions that the user calls allocators, ended by NULL; or NULL. */
extern char **namer_skipped;

/* `code` is from frame_code. */
void namer_add_wrapper(Namer *namer, const void *code);
void namer_forget_wrappers(Namer *namer);
/* The stack from the caller of its wrappers and skipped functions on. */
const Stack *namer_blame(const Namer *namer, const Stack *stack);
