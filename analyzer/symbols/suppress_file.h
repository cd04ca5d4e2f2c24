/* Reads a file of suppressions. */
#pragma once

#include "symbols/suppress.h"

/* Adds its Suppressions to `entries`. Fails, naming the file and line, on a malformed one. */
void suppress_file_read(const char *path, GPtrArray *entries);
