/* What allocator_api.def and built_in.def write their sizes with. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <wchar.h>

#define TIMES(count, size) ((size_t)(count) * (size_t)(size))
#define TEXT (strlen(block) + 1)
#define WIDE_TEXT ((wcslen(block) + 1) * sizeof(wchar_t))
/* The result is in the caller's own buffer. */
#define NOT_NEW SIZE_MAX
