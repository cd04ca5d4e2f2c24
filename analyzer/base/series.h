/* An account's values over time, stored only where they change. */
#pragma once

#include "base/cursor.h"

typedef struct {
    uint32_t index;
    int64_t level, blocks; /* hold until the next point */
} Point;

typedef struct {
    Point last;
    uint32_t size, capacity;
    uint8_t bytes[];
} Series;

/* `*series` may be NULL, and stays so while everything is zero. */
void series_add(Series **series, Point point);

typedef struct {
    Cursor in;
    Point point;
} SeriesReader;

SeriesReader series_read(const Series *series);

static inline bool series_next(SeriesReader *reader) {
    if (!cursor_more(&reader->in)) return false;
    Point *point = &reader->point;
    point->index += cursor_number(&reader->in);
    point->level = (int64_t)(point->level + cursor_step(&reader->in));
    point->blocks = (int64_t)(point->blocks + cursor_step(&reader->in));
    return true;
}

/* Adds the level at each of the first `count` indexes to `levels`. */
void series_add_levels(const Series *series, int64_t *levels, uint32_t count);
