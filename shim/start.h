/* The life of a process image: its start, a fork, and its end. */
#pragma once

#include "trace_format.h"

#include <stdbool.h>

/* Starts recording if that has not been tried yet. Returns whether there is a trace to write to. */
bool image_ready(void);

/* Whether the caller is the child of a vfork, which runs in its parent's image. */
bool image_is_borrowed(void);

/* Opens what the recorder needs, before the program gives up the right to. */
void image_prepare_for_confinement(void);

/* Notes how the image is about to end. The child of a vfork notes its exec in the parent's trace.
 */
void image_end(enum trace_end how, int code);
