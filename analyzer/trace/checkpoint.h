/* An image's checkpoint: what is left of its old events once their space has been given back. It is
 * kept beside the trace file. docs/trace-format.md has the layout.
 *
 * This file reads and writes what the image itself knows. replay/saved.h has the rest. */
#pragma once

#include "trace/checkpoint_file.h"

/* Before the image's first scan: takes in the timing part, if there is a checkpoint. */
void checkpoint_load(Image *image);

/* The bytes of a checkpoint at `ticks`. Each stream's `first_sequence` must say which chunks replay
 * still needs; the image's `dropped` then has the ranges of all the others. NULL if it has a value
 * that could not be read back. */
GString *checkpoint_bytes(Image *image, uint64_t ticks, const GString *replay_part);
