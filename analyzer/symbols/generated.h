/* What perf maps and JIT dumps share: names for ranges of generated code, in a file named by pid.
 */
#pragma once

#include "trace/image.h"

#include <sys/stat.h>

typedef struct {
    uint64_t start;
    int line;
} CodeLine;

typedef struct {
    uint64_t start, size;
    const char *name;
    const char *file; /* or NULL */
    GArray *lines;    /* CodeLine, by address; NULL without a file */
} GeneratedCode;

/* An empty array of GeneratedCode, which owns their lines. */
GArray *generated_new(void);

/* Later entries replace earlier. NULL if none has the address. */
const GeneratedCode *generated_at(const GArray *code, uint64_t address);

/* 0 if it is unknown. */
int generated_line(const GeneratedCode *function, uint64_t address);

/* Pids are reused, so a file counts only if it was last written while the process lived. */
bool written_while_alive(const Image *image, const struct stat *file);
