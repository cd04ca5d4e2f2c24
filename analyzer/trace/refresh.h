/* Brings an image up to date with its files, which may still be growing. */
#pragma once

#include "trace/image.h"

/* Finds the blocks written since the last call, and copies the rings. The file stays open, and the
 * copies in memory, until image_rest. */
void image_refresh(Image *image);

/* Whether a compactor has compacted or moved the image since it was first read. What has been read
 * of it may then have gaps, and it should be opened again. */
bool image_is_overtaken(const Image *image);
