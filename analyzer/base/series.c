#include "base/series.h"

#include "trace_format.h"

enum { MAX_POINT_SIZE = 26 };

static uint8_t *put_step(uint8_t *out, int64_t from, int64_t to) {
    uint64_t step = (uint64_t)to - (uint64_t)from;
    return trace_put_number(out, step << 1 ^ -(step >> 63));
}

void series_add(Series **series, Point point) {
    Series *out = *series;
    Point last = out ? out->last : (Point){0};
    if (point.level == last.level && point.blocks == last.blocks) return;
    uint32_t size = out ? out->size : 0;
    if (!out || size + MAX_POINT_SIZE > out->capacity) {
        uint32_t capacity = size + size / 2 + MAX_POINT_SIZE;
        *series = out = g_realloc(out, sizeof *out + capacity);
        out->capacity = capacity;
    }
    uint8_t *end = trace_put_number(out->bytes + size, point.index - last.index);
    end = put_step(end, last.level, point.level);
    end = put_step(end, last.blocks, point.blocks);
    out->size = end - out->bytes;
    out->last = point;
}

SeriesReader series_read(const Series *series) {
    return (SeriesReader){.in = series ? cursor_over(series->bytes, series->size)
                                       : cursor_over("", 0)};
}

void series_add_levels(const Series *series, int64_t *levels, uint32_t count) {
    SeriesReader reader = series_read(series);
    bool more = series_next(&reader);
    int64_t level = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (more && reader.point.index == i)
            level = reader.point.level, more = series_next(&reader);
        levels[i] += level;
    }
}
