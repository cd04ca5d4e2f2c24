/* The marks that `seep mark` adds to a trace folder. docs/trace-format.md has the layout. */
#pragma once

#include "base/base.h"
#include "trace/instant.h"

typedef struct {
    Instant when;
    const char *label; /* interned */
} OutsideMark;

/* Adds one, now. Fails if it cannot. */
void outside_marks_add(const char *folder, const char *label);
/* Appends the OutsideMarks to `marks`. `least_size` is how large their file has been. Returns NULL,
 * or why some are missing. */
const char *outside_marks_read(const char *folder, uint64_t least_size, GArray *marks);
