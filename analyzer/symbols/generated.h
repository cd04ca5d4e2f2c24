/* What perf maps and JIT dumps share: names for ranges of generated code, in a file named by pid.
 */
#pragma once

#include "trace/image.h"

#include <sys/stat.h>

typedef struct {
    uint64_t start, size;
    const char *name;
} GeneratedCode;

/* `code` holds GeneratedCode, and later entries replace earlier. NULL if none has the address. */
const char *generated_name(const GArray *code, uint64_t address);

/* Pids are reused, so a file counts only if it was last written while the process lived. */
bool written_while_alive(const Image *image, const struct stat *file);
