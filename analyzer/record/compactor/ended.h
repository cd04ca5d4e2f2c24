/* Moves ended images into this machine's pack, and under a bound removes the least telling. */
#pragma once

#include "record/compactor/folder.h"

/* Nothing of these images is lost. One that is damaged stays where it is. */
void ended_pack(Folder *folder, const GPtrArray *paths);

/* Removes entries until `bytes` are freed, as far as some can be spared, and until they are few. */
void ended_thin(Folder *folder, uint64_t bytes);

/* Rewrites the file of an ended image without its holes, so that any tool can copy it. */
void ended_close_up(Folder *folder, const char *path);
