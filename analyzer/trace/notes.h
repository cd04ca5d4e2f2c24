/* Reads an image's notes: everything that is not an event. */
#pragma once

#include "trace/image.h"

/* Reads what the pass has not read yet. Call between image_refresh and image_rest. */
void notes_read(Image *image, NotesPass pass);
void notes_drop_definitions(Image *image);
