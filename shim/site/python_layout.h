/* Picks the layout of an interpreter's frames, and decodes its texts and line numbers. */
#pragma once

#include "base/sys.h"
#include "python_frames.h"

#include <link.h>

typedef struct {
    const void *characters;
    size_t size; /* in bytes */
    unsigned width;
} PythonText;

#define FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

/* Returns false for a version or a build that cannot be walked. */
bool python_layout_for(const struct link_map *interpreter, const char *version,
                       const void *code_type, PythonLayout *layout);

PythonText python_text(const PythonLayout *layout, const void *string);
PythonText python_line_table(const PythonLayout *layout, const void *code);

/* A place in a table of lines, with the bytecode and the line that lie before it. */
typedef struct {
    uint32_t at;
    int offset, line;
} LineCursor;

/* 0 for an instruction that has no line. `cursor` is zeroed, or is as the last call for the same
 * function left it: a module's table is long, and is mostly read in order. */
int python_line(const PythonLayout *layout, const void *code, int offset, LineCursor *cursor);
