/* Reads an image's notes: everything that is not an event. */
#pragma once

#include "trace/image.h"

enum { NOTES_MOST_WARNINGS = 20 }; /* and as many gaps */

/* Reads what the pass has not read yet. Call between image_refresh and image_rest. */
void notes_read(Image *image, NotesPass pass);

/* For a checkpoint: reads all timing notes, and returns all definitions. Each stream's
 * `notes_compacted` then says how far that was, and `first_sequence` keeps the chunks from there
 * on.
 */
GString *notes_compact(Image *image);
/* Keeps every other mark. */
void notes_halve_marks(Stream *stream);
