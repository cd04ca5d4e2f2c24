#include "symbols/generated.h"

enum { CLOCK_SLACK_SECONDS = 2 };

const char *generated_name(const GArray *code, uint64_t address) {
    for (guint i = code->len; i--;) {
        const GeneratedCode *entry = &AT(GeneratedCode, code, i);
        if (address - entry->start < entry->size) return entry->name;
    }
    return NULL;
}

bool written_while_alive(const Image *image, const struct stat *file) {
    double written = (double)file->st_mtime - (double)image->header.start_realtime_ns * 1e-9;
    return written > -CLOCK_SLACK_SECONDS &&
           (image->running || written < image_end(image) - image->start + CLOCK_SLACK_SECONDS);
}
