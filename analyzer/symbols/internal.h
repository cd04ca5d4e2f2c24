/* What the files of this folder offer one another. Each one's opening comment says what it is for.
 */
#pragma once

#include "symbols/frame.h"
#include "symbols/suppress.h"

/* ---- julia_names.c ---- */

/* If the frame's symbol or file says that Julia compiled it, gives it the function's plain name and
 * its flags, and returns true. */
bool julia_frame(Frame *frame);

/* `file` may be NULL. */
bool is_julia_source(const char *file);

/* ---- suppress_file.c ---- */

/* Adds its Suppressions to `entries`. Fails, naming the file and line, on a malformed one. */
void suppress_file_read(const char *path, GPtrArray *entries);
