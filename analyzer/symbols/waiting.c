#include "symbols/waiting.h"

#include "symbols/classify.h"

struct Waits {
    const Image *image;
    GHashTable *called; /* pairs of a line's frames and a module that it called into */
    uint32_t next_id;   /* the sites before it are in there */
};

Waits *waits_new(const Image *image) {
    return g_memdup2(&(Waits){image, g_hash_table_new(NULL, NULL)}, sizeof(Waits));
}

void waits_free(Waits *waits) {
    g_hash_table_unref(waits->called);
    g_free(waits);
}

static const Definition *mark_of(const Image *image, const Definition *site) {
    const Definition *frame = image_definition(image, site->python, NOTE_FRAMES);
    return frame && frame->word == FRAME_WAITING ? frame : NULL;
}

/* Calls `visit` with the pair for each module of the site's, until that returns true. */
static bool any_module(const Waits *waits, const Definition *site, uint32_t frames,
                       gboolean (*visit)(GHashTable *, const void *)) {
    const Definition *frame;
    uint64_t last = 0;
    for (uint32_t id = site->native, left = TRACE_MAX_DEPTH;
         left-- && (frame = image_definition(waits->image, id, NOTE_FRAMES)); id = frame->link) {
        uint64_t number = frame->word >> 48;
        const ModuleNote *module =
            number != last ? image_module(waits->image, last = number) : NULL;
        if (module && module->flags & MODULE_PYTHON) break;
        if (module && !(module->flags & MODULE_SHIM) && !(classify_unnamed(module) & IS_PLUMBING) &&
            visit(waits->called, GSIZE_TO_POINTER(number << 32 | frames)))
            return true;
    }
    return false;
}

static gboolean add_pair(GHashTable *called, const void *pair) {
    return g_hash_table_add(called, (void *)pair), false;
}

static void read_sites(Waits *waits) {
    const Image *image = waits->image;
    g_autoptr(GHashTable) awaited = g_hash_table_new(NULL, NULL);
    uint32_t end = image->definitions.page_count * SPARSE_PAGE;
    for (uint32_t id = 0; id < end; id++) {
        const Definition *frame = image_definition(image, id, NOTE_FRAMES);
        if (frame && frame->word == FRAME_WAITING)
            g_hash_table_add(awaited, GUINT_TO_POINTER(frame->link));
    }
    for (uint32_t id = 0; id < end; id++) {
        const Definition *site = image_definition(image, id, NOTE_SITE);
        if (site && g_hash_table_contains(awaited, GUINT_TO_POINTER(site->python)))
            any_module(waits, site, site->python, add_pair);
        if (site) waits->next_id = id + 1;
    }
}

/* A thread of the user's own has a line already, and may work for nobody. */
static bool is_users(const Waits *waits, const Definition *site) {
    const Definition *frame;
    for (uint32_t id = site->native, left = TRACE_MAX_DEPTH;
         left-- && (frame = image_definition(waits->image, id, NOTE_FRAMES)); id = frame->link) {
        const ModuleNote *module = image_module(waits->image, frame->word >> 48);
        if (module && !(module->flags & (MODULE_SHIM | MODULE_PYTHON)) &&
            classify_unnamed(module) & IS_USER)
            return true;
    }
    return false;
}

uint32_t waits_python_frames(Waits *waits, const Definition *site) {
    const Definition *mark = mark_of(waits->image, site);
    if (!mark) return site->python;
    if (is_users(waits, site)) return 0;
    if (site->python >= waits->next_id) read_sites(waits);
    return any_module(waits, site, mark->link, g_hash_table_contains) ? mark->link : 0;
}
