/* Records CPython's small objects one by one, when that was asked for. */
#pragma once

#include <link.h>

/* Call once the interpreter has a thread state: until then it may still replace its allocators. */
void pymalloc_hook(const struct link_map *interpreter);
