/* A thread with no Python frames may have borrowed those of a thread that waits (FRAME_WAITING).
 * That line waits for it only if the line called into a library that this thread runs in too. */
#pragma once

#include "trace/image.h"

typedef struct Waits Waits;

Waits *waits_new(const Image *image);
void waits_free(Waits *waits);

/* The ID of a site's Python frames, less any mark of waiting; 0 if they are none of its business.
 */
uint32_t waits_python_frames(Waits *waits, const Definition *site);
