#include "symbols/generated.h"

enum { CLOCK_SLACK_SECONDS = 2 };

static void clear_code(void *code) {
    g_clear_pointer(&((GeneratedCode *)code)->lines, g_array_unref);
}

GArray *generated_new(void) {
    GArray *code = ARRAY_OF(GeneratedCode);
    g_array_set_clear_func(code, clear_code);
    return code;
}

const GeneratedCode *generated_at(const GArray *code, uint64_t address) {
    for (guint i = code->len; i--;) {
        const GeneratedCode *entry = &AT(GeneratedCode, code, i);
        if (address - entry->start < entry->size) return entry;
    }
    return NULL;
}

int generated_line(const GeneratedCode *function, uint64_t address) {
    for (guint i = function->lines ? function->lines->len : 0; i--;)
        if (AT(CodeLine, function->lines, i).start <= address)
            return AT(CodeLine, function->lines, i).line;
    return 0;
}

bool written_while_alive(const Image *image, const struct stat *file) {
    double written = (double)file->st_mtime - (double)image->header.start_realtime_ns * 1e-9;
    return written > -CLOCK_SLACK_SECONDS &&
           (image->running || written < image_end(image) - image->start + CLOCK_SLACK_SECONDS);
}
