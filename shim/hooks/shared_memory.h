#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Records a file's new mapping if it is shared memory, and returns whether it is. */
bool shared_memory_mapped(const void *start, size_t length, int flags, int file, void *frame);
