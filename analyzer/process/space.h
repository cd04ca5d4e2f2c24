/* An address space to read: a running process's, a clone's, or the one in a core file. */
#pragma once

#include "process/freeze.h"
#include "process/memory.h"

typedef struct {
    int pid;             /* of the program, by which its files are found; it may have ended */
    const char *program; /* its path, interned */
    GArray *areas;
    Memory memory;
    GArray *threads; /* FrozenThread */
    /* Of a clone: the `sp` of the thread that made it. The others' are from a moment before. */
    uint64_t maker_sp;
    uint64_t cut_bytes; /* of a core: how much is missing at its end */
} Space;

/* These two take a reference on `threads`. `source` is the process itself, or one of its threads.
 */
Space space_of_process(int pid, int source, GArray *threads);
Space space_of_clone(int pid, int clone, GArray *threads, int maker, uint64_t maker_sp);
/* Returns false, with `why`, if the file is no core of this machine's kind. */
bool space_of_core(const char *path, Space *space, const char **why);
void space_close(Space *space);

/* Reads the areas of a running process again. Pointers to the earlier ones end. */
void space_refresh(Space *space);

/* The threads of a process that runs on: without registers, and without `sp` unless they wait. */
GArray *space_running_threads(int pid);
