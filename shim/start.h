/* The life of a process image: its start, a fork, and its end. */
#pragma once

#include "trace_format.h"

#include <stdbool.h>

/* Starts recording if that has not been tried yet. Returns whether there is a trace to write to. */
bool image_ready(void);

/* Notes how the image is about to end. The child of a vfork notes its exec in the parent's trace.
 */
void image_end(enum trace_end how, int code);
