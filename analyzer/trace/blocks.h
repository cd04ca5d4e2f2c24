/* Finds a file's chunks and rings, and steps over whatever is neither. */
#pragma once

#include "trace/image.h"

void blocks_refresh(Image *image);

/* Moves the chunks before each stream's `first_sequence` to the image's `dropped`. */
void blocks_drop_folded(Image *image);
