/* Follows the pages that a forked process shares with its parent, and sees which of them it gets
 * its own copy of. Each page is followed on its own, since a clone of seep's makes all of them look
 * shared for a while. */
#pragma once

#include "trace/image.h"

typedef struct Inheritance Inheritance;

/* NULL unless the image began with a fork. */
Inheritance *inheritance_new(const Image *image);
void inheritance_free(Inheritance *inheritance);

/* Fills in what it knows of the sample. `rollup` is the text of the process's smaps_rollup. */
void inheritance_look(Inheritance *inheritance, const char *rollup, PageSample *sample);

/* The TraceRanges that it has seen copied, in order. The array stays up to date. */
const GArray *inheritance_copied(const Inheritance *inheritance);
