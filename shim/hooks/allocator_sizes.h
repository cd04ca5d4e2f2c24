/* What allocator_api.def and built_in.def write their sizes with. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <wchar.h>

#define TIMES(count, size) ((size_t)(count) * (size_t)(size))
#define TEXT (block ? strlen(block) + 1 : 0)
#define WIDE_TEXT (block ? (wcslen(block) + 1) * sizeof(wchar_t) : 0)
/* The result is in the caller's own buffer. */
#define NOT_NEW SIZE_MAX
