/* The libraries of another process, and their dynamic symbols. They are read from its memory, as
 * its files may be out of sight, or have been replaced since it started. */
#pragma once

#include "base/base.h"

typedef struct {
    uint64_t bias, dynamic;
    const char *name; /* as the loader has it; "" for the program */
} RemoteObject;

typedef struct {
    uint64_t address, size; /* both 0 if there is no such symbol */
} RemoteSymbol;

/* `memory` is open on /proc/PID/mem. That stays with one program, so after an exec nothing is read
 * or written. */
bool remote_read(int memory, uint64_t address, void *out, size_t size);

/* The Elf64_Phdrs of the object whose file begins at `start`; empty if there is none. */
GArray *remote_segments(int memory, uint64_t start);
/* The shared library whose file begins at `start`. */
RemoteObject remote_object_at(int memory, uint64_t start);
/* The RemoteObjects in the loader's list, in order. */
GArray *remote_objects(int memory, const RemoteObject *loader);

RemoteSymbol remote_symbol(int memory, const RemoteObject *object, const char *name);
