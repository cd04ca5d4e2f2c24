/* Decodes a chunk or a ring into events in time order. */
#pragma once

#include "trace/image.h"

enum {
    OP_BRIEF_END = OP_TALLY + 1, /* follows a paired block's OP_BRIEF, with its site and size */
    OP_NEXT_CHUNK, /* comes before the events of each chunk and ring: earlier tallies ended by now
                    */
};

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
