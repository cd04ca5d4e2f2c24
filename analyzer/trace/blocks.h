/* Finds a file's chunks and rings, and steps over whatever is neither. */
#pragma once

#include "trace/image.h"

void blocks_refresh(Image *image);

/* Moves the chunks before each stream's `first_sequence` to the image's `dropped`. */
void blocks_drop_compacted(Image *image);

/* Checks a chunk, and unpacks its notes or its events into `out`. Returns the size; 0 if damaged.
 */
size_t image_unpack(Image *image, const Chunk *chunk, bool events, uint8_t *out, size_t capacity);
/* Adds the stream if it is new. */
Stream *image_stream(Image *image, uint32_t number);
/* The stream's first finished chunk from `sequence` on, or NULL. */
const Chunk *stream_chunk(const Stream *stream, uint32_t sequence);
