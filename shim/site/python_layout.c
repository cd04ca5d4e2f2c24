#include "site/python_layout.h"

#include "base/symbols.h"

#include <string.h>

enum { TYPE_NAME = 24, LENGTH = 16, BYTES_DATA = 32, STRING_STATE = 32, MAX_TEXT = 2048 };

/* From 3.13 the interpreter lists its own offsets, which exposes an unusual build. */
static bool matches_runtime(const PythonLayout *layout, const char *runtime) {
    if (!runtime || memcmp(runtime, "xdebugpy", 8) != 0) return false;
    /* The offset, and where 3.13, 3.14 and 3.15 list it. */
    const int expected[][4] = {
        {layout->top_frame, 184, 208, 208},  {layout->caller, 232, 256, 320},
        {layout->code, 240, 264, 328},       {layout->instruction, 248, 272, 336},
        {layout->owner, 264, 288, 352},      {layout->file, 280, 320, 384},
        {layout->name, 288, 328, 392},       {layout->line_table, 304, 344, 408},
        {layout->first_line, 312, 352, 416}, {layout->bytecode, 344, 384, 448},
        {layout->ascii_data, 560, 640, 736},
    };
    for (size_t i = 0; i < COUNT(expected); i++)
        if (FIELD(int64_t, runtime, expected[i][layout->minor - 12]) != expected[i][0])
            return false;
    return true;
}

static bool is_code_type(const PythonLayout *layout, const void *type) {
    const char *name = FIELD(const char *, type, TYPE_NAME + layout->header);
    return sys_readable((uintptr_t)name) && strcmp(name, "code") == 0;
}

/* "3.12.1 (main, ..." gives 12. Alphas and betas give 0, as layouts change during them. */
static int minor_version(const char *version) {
    if (strncmp(version, "3.", 2) != 0) return 0;
    int minor = 0;
    for (version += 2; *version >= '0' && *version <= '9'; version++)
        minor = minor * 10 + *version - '0';
    version += strspn(version, ".0123456789");
    return *version == 'a' || *version == 'b' ? 0 : minor;
}

bool python_layout_for(const struct link_map *interpreter, const char *version,
                       const void *code_type, PythonLayout *layout) {
    int minor = minor_version(version);
    for (size_t i = 0; i < COUNT(python_layouts); i++) {
        *layout = python_layouts[i];
        if (layout->minor == minor && is_code_type(layout, code_type) &&
            (minor < 13 || matches_runtime(layout, symbol_in(interpreter, "_PyRuntime"))))
            return true;
    }
    return false;
}

PythonText python_text(const PythonLayout *layout, const void *string) {
    PythonTextKind kind =
        python_text_kind(layout, FIELD(uint32_t, string, STRING_STATE + layout->header));
    if (!kind.width) return (PythonText){"?", 1, 1};
    size_t size = FIELD(size_t, string, LENGTH + layout->header) * kind.width;
    return (PythonText){(char *)string + kind.data, size < MAX_TEXT ? size : MAX_TEXT, kind.width};
}

PythonText python_line_table(const PythonLayout *layout, const void *code) {
    const char *table = FIELD(const char *, code, layout->line_table) + layout->header;
    return (PythonText){table + BYTES_DATA, FIELD(size_t, table, LENGTH), 1};
}

/* Each of these reads one entry, and returns the line of the bytecode that it covers. */

/* 3.8 and 3.9: a range's length, and the change of line after it. */
INLINE int read_step(const uint8_t *table, LineCursor *cursor) {
    int line = cursor->line;
    cursor->offset += table[cursor->at];
    cursor->line += (int8_t)table[cursor->at + 1];
    cursor->at += 2;
    return line;
}

/* 3.10: a range's length, and the change of line before it. */
INLINE int read_range(const uint8_t *table, LineCursor *cursor) {
    int8_t change = (int8_t)table[cursor->at + 1];
    cursor->offset += table[cursor->at];
    cursor->at += 2;
    return change == INT8_MIN ? 0 : (cursor->line += change);
}

/* From 3.11: entries of varying length, of which only the first byte has its top bit set. The
 * table is followed by a zero. */
INLINE int read_location(const uint8_t *table, size_t size, LineCursor *cursor) {
    const uint8_t *at = table + cursor->at;
    int kind = *at >> 3 & 15;
    cursor->offset += 2 * ((*at++ & 7) + 1);
    if (kind == 13 || kind == 14) {
        unsigned value = 0, shift = 0;
        do value |= (*at & 63U) << shift;
        while (*at++ & 64 && (shift += 6) < 32);
        cursor->line += value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
    } else if (kind >= 10 && kind <= 12) {
        cursor->line += kind - 10;
    }
    while (at < table + size && *at < 0x80) at++;
    cursor->at = at - table;
    return kind == 15 ? 0 : cursor->line;
}

int python_line(const PythonLayout *layout, const void *code, int offset, LineCursor *cursor) {
    int first = FIELD(int, code, layout->first_line), minor = layout->minor;
    if (offset < 0) return first;
    PythonText table = python_line_table(layout, code);
    LineCursor next =
        cursor->at && cursor->offset <= offset ? *cursor : (LineCursor){.line = first};
    while (next.at + (minor < 11) < table.size) {
        LineCursor before = next;
        int line = minor < 10    ? read_step(table.characters, &next)
                   : minor == 10 ? read_range(table.characters, &next)
                                 : read_location(table.characters, table.size, &next);
        if (next.offset > offset) return *cursor = before, line;
    }
    return minor < 10 ? next.line : 0;
}
