/* Where each CPython version keeps its frames, code objects and texts. The shim reads them from
 * inside the process, and a snapshot from outside. */
#pragma once

#include <stdbool.h>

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

// clang-format off
static const PythonLayout python_layouts[] = {
  /* version     top     frame             code object                    string  */
    { 8, false,  24, -1, 24, 32, 104,  0,  104, 112, 120, 40,   0,   0,  48, 72,  0,   0,  0},
    { 9, false,  24, -1, 24, 32, 104,  0,  104, 112, 120, 40,   0,   0,  48, 72,  0,   0,  0},
    {10, false,  24, -1, 24, 32,  96,  0,  104, 112, 120, 40,   0,   0,  48, 72,  0,   0,  0},
    {11, false,  56,  8, 48, 32,  56, 69,  112, 120, 136, 72, 184, 168,  48, 72,  0,   0,  0},
    {12, false,  56,  0,  8,  0,  56, 70,  112, 120, 136, 68, 192, 176,  40, 56,  0,   0,  0},
    {13, false,  72, -1,  8,  0,  56, 70,  112, 120, 136, 68, 200, 184,  40, 56,  0,   0,  0},
    {14, false,  72, -1,  8,  0,  56, 74,  112, 120, 136, 68, 208, 192,  40, 56,  0,   0,  0},
    {15, false,  72, -1,  8,  0,  56, 74,  112, 120, 136, 68, 208, 192,  40, 56,  0,   0,  0},
    {13, true,   72, -1,  8,  0,  56, 70,  128, 136, 152, 84, 216, 200,  56, 72, 16,   0,  0},
    {14, true,   72, -1,  8,  0,  56, 78,  128, 136, 152, 84, 232, 208,  56, 72, 16, 224, 72},
};
// clang-format on

/* The function that every import runs in. */
#define PYTHON_IMPORTER "_find_and_load"

/* A file whose path has one of these is installed, and not the user's own. */
#define PYTHON_PACKAGE_FOLDERS \
    "/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"

/* Where a str has its characters, and the bytes in each. `width` is 0 if they are not in it. */
typedef struct {
    int data;
    unsigned width;
} PythonTextKind;

static inline PythonTextKind python_text_kind(const PythonLayout *layout, unsigned state) {
    state >>= layout->private_copies ? 8 : 2;
    unsigned width = state & 7;
    bool compact = state & 8, ascii = state & 16;
    return (PythonTextKind){ascii ? layout->ascii_data : layout->compact_data,
                            compact && (width == 1 || width == 2 || width == 4) ? width : 0};
}
