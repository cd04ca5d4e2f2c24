/* Julia's frames, as its own stack traces show them. */
#pragma once

#include "symbols/frame.h"

/* If the frame's symbol or file says that Julia compiled it, gives it the function's plain name and
 * its flags, and returns true. */
bool julia_frame(Frame *frame);

/* `file` may be NULL. */
bool is_julia_source(const char *file);
