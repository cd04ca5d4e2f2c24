/* Where each CPython version keeps what the walk reads, and how it encodes line numbers. */
#pragma once

#include "base/sys.h"

#include <link.h>

/* Byte offsets. */
typedef struct {
    int minor;
    bool free_threaded;
    int top_frame,
        cframe_frame; /* thread state to frame; the second hop is -1 where there is none */
    int caller, code, instruction, owner;
    int file, name, line_table, first_line, bytecode, first_traceable;
    int ascii_data, compact_data;
    int header;                        /* extra bytes at the start of every object */
    int private_copies, private_index; /* 3.14t: each thread runs its own copy of the bytecode */
} PythonLayout;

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
/* 0 for an instruction that has no line. */
int python_line(const PythonLayout *layout, const void *code, int offset);
