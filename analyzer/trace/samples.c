#include "trace/samples.h"

#include "base/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NANOSECOND 1e-9

void samples_put_observation(GString *out, const Observation *observation) {
    const KernelMemory *memory = &observation->memory;
    g_string_append_printf(
        out, "s %.0f %.0f %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
        observation->age / NANOSECOND, observation->cpu / NANOSECOND, memory->total, memory->files,
        memory->shared, memory->swapped, memory->peak);
}

void samples_put_pages(GString *out, const PageSample *sample) {
    g_string_append_printf(out,
                           "p %.0f %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
                           sample->age / NANOSECOND, sample->proportional, sample->lazy,
                           sample->inherited, sample->copied, sample->doubts);
}

void samples_put_area(GString *out, const AreaSample *area) {
    g_string_append_printf(out, "m %.0f %" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n",
                           area->age / NANOSECOND, area->start, area->end, area->bytes, area->name);
}

/* Returns what follows them, or NULL if there are too few. */
static const char *read_numbers(const char *at, uint64_t *numbers, int count) {
    for (int i = 0; i < count; i++) {
        char *rest;
        numbers[i] = g_ascii_strtoull(at, &rest, 10);
        if (rest == at || numbers[i] >> 60) return NULL;
        at = rest;
    }
    return at;
}

static bool is_in_order(const GArray *list, size_t size, double age) {
    return !list->len || *(double *)(list->data + (list->len - 1) * size) <= age;
}

static bool read_line(Image *image, const char *line) {
    uint64_t n[7];
    const char *rest = *line ? read_numbers(line + 1, n,
                                            *line == 's'   ? 7
                                            : *line == 'p' ? 6
                                                           : 4)
                             : NULL;
    if (!rest) return false;
    double age = (double)n[0] * NANOSECOND;
    if (*line == 's' && is_in_order(image->observations, sizeof(Observation), age))
        APPEND(Observation, image->observations, age, (double)n[1] * NANOSECOND,
               {n[2], n[3], n[4], n[5], n[6]});
    else if (*line == 'p' && is_in_order(image->page_samples, sizeof(PageSample), age))
        APPEND(PageSample, image->page_samples, age, n[1], n[2], n[3], n[4], n[5]);
    else if (*line == 'm' && *rest && is_in_order(image->areas, sizeof(AreaSample), age))
        APPEND(AreaSample, image->areas, age, n[1], n[2], n[3], intern_text(rest + 1, -1));
    else
        return false;
    image->last_ticks = MAX(image->last_ticks, image_ticks(image, image->start + age));
    return true;
}

void samples_read(Image *image) {
    TEXT_SCOPE;
    FILE *file = fdopen(image_open_member(image, MEMBER_SAMPLES), "r");
    if (!file) return;
    char *line = NULL;
    size_t capacity = 0;
    bool is_whole = fseeko(file, (off_t)image->samples_read, SEEK_SET) == 0;
    /* A last line without its end is still being written, or its writer was killed. */
    for (ssize_t size;
         is_whole && (size = getline(&line, &capacity, file)) > 0 && line[size - 1] == '\n';) {
        bool is_header =
            strcmp(line, SAMPLES_FILE_HEADER) == 0 || strcmp(line, "seep samples 1\n") == 0;
        line[size - 1] = 0;
        is_whole = is_header || (image->samples_read && read_line(image, line));
        if (is_whole) image->samples_read += size;
    }
    if (!is_whole)
        image_damaged(image, "its samples of resident memory are damaged, or from a newer seep");
    free(line);
    fclose(file);
}
