/* Images that no process wrote. Their sites have Python frames, which need no file to be named. */
#pragma once

#include "trace/image.h"

typedef struct {
    Image image;
    uint32_t last_id;
    GPtrArray *functions;
} MadeImage;

static inline void image_make(MadeImage *made) {
    static const char *domains[TRACE_MAX_DOMAINS] = {"heap", "mmap"};
    *made = (MadeImage){.image = {.header = {.pid = 7, .ns_per_tick = 1e9},
                                  .streams = g_ptr_array_new(),
                                  .warnings = g_ptr_array_new(),
                                  .domains = domains},
                        .functions = g_ptr_array_new_with_free_func(g_free)};
}

static inline void image_unmake(MadeImage *made) {
    sparse_clear(&made->image.definitions);
    g_ptr_array_unref(made->image.streams);
    g_ptr_array_unref(made->image.warnings);
    g_ptr_array_unref(made->functions);
}

static inline uint32_t define(MadeImage *made, Definition definition) {
    *(Definition *)sparse_slot(&made->image.definitions, sizeof definition, ++made->last_id) =
        definition;
    return made->last_id;
}

/* `names` lists the functions, innermost first. All are in `file`, at line 1. */
static inline uint32_t define_site(MadeImage *made, const char *names, const char *file,
                                   enum trace_call call) {
    g_auto(GStrv) words = g_strsplit(names, " ", 0);
    uint32_t frame = 0;
    for (guint i = g_strv_length(words); i--;) {
        const char *texts[] = {g_intern_string(words[i]), g_intern_string(file)};
        const char **kept = g_memdup2(texts, sizeof texts);
        g_ptr_array_add(made->functions, kept);
        uint64_t function =
            define(made, (Definition){.name_and_file = kept, .kind = NOTE_FUNCTION});
        frame = define(made, (Definition){.word = FRAME_PYTHON | function << 32 | 1,
                                          .link = frame,
                                          .kind = NOTE_FRAMES});
    }
    return define(
        made,
        (Definition){.python = frame, .link = ORIGIN(DOMAIN_HEAP, call, -1), .kind = NOTE_SITE});
}
