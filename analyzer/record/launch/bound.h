/* The size within which a new trace is kept: the user's, or else a default. */
#pragma once

#include <stdint.h>

/* Sets the variable for the shim, and makes the bound file. `chosen` is what --keep says, or 0.
 * `name` is the folder's in messages. Fails if a chosen bound cannot be kept there. */
void bound_begin(const char *folder, const char *name, uint64_t chosen);
