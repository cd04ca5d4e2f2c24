/* The marks that `seep mark` adds to a trace folder. docs/trace-format.md has the layout. */
#pragma once

#include "base/base.h"
#include "trace/instant.h"

typedef struct {
    Instant when;
    const char *label; /* interned */
} OutsideMark;

/* Both add one, now, and fail if they cannot. The first is for any file of this layout, and returns
 * its size. The second ends an iteration. */
uint64_t outside_marks_append(const char *path, const char *label);
void outside_marks_add(const char *folder, const char *label);
/* Appends the OutsideMarks to `marks`. `least_size` is how large their file has been. Returns NULL,
 * or why some are missing. */
const char *outside_marks_read(const char *path, uint64_t least_size, GArray *marks);
