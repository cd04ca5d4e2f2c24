/* Decodes a chunk or a ring into events in time order. */
#pragma once

#include "trace/image.h"

/* A paired block comes out as OP_BRIEF, then this, each with its site and size. */
enum { OP_BRIEF_END = OP_TALLY + 1 };

typedef struct {
    uint64_t ticks;
    uint64_t address; /* OP_TALLY: the number of calls */
    uint64_t size;
    uint32_t subject, op;
} Event;

/* Both replace `events`. They leave out records stamped at or before `*taken`, and advance it. */
void events_from_chunk(Image *image, const Chunk *chunk, uint64_t *taken, GArray *events);
void events_from_ring(Image *image, const Stream *stream, uint64_t until, uint64_t *taken,
                      GArray *events);
