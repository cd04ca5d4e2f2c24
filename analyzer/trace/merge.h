/* Merges an image's streams into one run of events in time order, holding one chunk of each. */
#pragma once

#include "base/codec.h"
#include "trace/events.h"

typedef struct Merge Merge;

Merge *merge_new(Image *image);
void merge_free(Merge *merge);

/* Call after each image_refresh. Ring records after `horizon` are left for the next time, because
 * a young record can still change. */
void merge_resume(Merge *merge, uint64_t horizon);

/* The next events of one stream, none later than `until`. Returns how many; 0 when there are none.
 */
size_t merge_next(Merge *merge, uint64_t until, const Event **events, uint32_t *stream);

/* Saves or restores how far each stream has been read. Saving sets its `first_sequence`. */
void merge_code(Merge *merge, Codec *codec);

/* Compressed bytes read so far by all merges, for showing progress. */
extern uint64_t merge_bytes_read;
