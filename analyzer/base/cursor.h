/* Reads untrusted bytes. Past the end it gives zeros and remembers that it overran. */
#pragma once

#include "base/base.h"
#include "trace_format.h"

typedef struct {
    const uint8_t *at, *end;
    bool overran;
} Cursor;

static inline Cursor cursor_over(const void *bytes, size_t size) {
    return (Cursor){bytes, size ? (const uint8_t *)bytes + size : bytes, false};
}

/* `bytes` may be NULL. */
static inline Cursor cursor_over_bytes(GBytes *bytes) {
    gsize size = 0;
    const void *start = bytes ? g_bytes_get_data(bytes, &size) : NULL;
    return cursor_over(start ? start : "", size);
}

static inline bool cursor_more(const Cursor *cursor) {
    return cursor->at != cursor->end && !cursor->overran;
}

static inline uint64_t cursor_number(Cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; cursor->at != cursor->end && shift < 64; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    cursor->overran = true;
    return 0;
}

/* Writes what cursor_number reads. Protocol Buffers store a number in the same way. */
static inline void append_number(GString *out, uint64_t value) {
    uint8_t bytes[10];
    g_string_append_len(out, (char *)bytes, trace_put_number(bytes, value) - bytes);
}

static inline uint64_t cursor_below(Cursor *cursor, uint64_t limit) {
    uint64_t value = cursor_number(cursor);
    cursor->overran |= value >= limit;
    return cursor->overran ? 0 : value;
}

/* A signed step, stored with its sign in the lowest bit; add it with wrap-around. */
static inline uint64_t cursor_step(Cursor *cursor) {
    uint64_t value = cursor_number(cursor);
    return value >> 1 ^ -(value & 1);
}

/* The next `size` bytes, as a cursor of their own. */
static inline Cursor cursor_take(Cursor *cursor, uint64_t size) {
    if (cursor->overran || size > (uint64_t)(cursor->end - cursor->at)) {
        cursor->overran = true;
        return cursor_over("", 0);
    }
    cursor->at += size;
    return cursor_over(cursor->at - size, size);
}

static inline Cursor cursor_bytes(Cursor *cursor) {
    return cursor_take(cursor, cursor_number(cursor));
}

static inline const char *cursor_text(Cursor bytes) {
    return intern_text((const char *)bytes.at, bytes.end - bytes.at);
}
