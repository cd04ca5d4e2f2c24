/* Turns a ring into a chunk: folds the blocks that died young, encodes the rest, compresses. */
#pragma once

#include "trace/thread.h"

bool chunk_write(Thread *thread, const uint8_t *notes, size_t notes_size);
void chunk_free_scratch(Thread *thread);
