#include "symbols/keep_names.h"

#include "base/format.h"
#include "symbols/classify.h"
#include "symbols/module.h"
#include "trace/notes.h"
#include "trace/refresh.h"
#include "trace/snapshots.h"

#include <sys/stat.h>
#include <time.h>

/* Sorting a file's symbols takes about this long for each of its bytes. Its debug information may
 * be in another file, which takes at most about the second to open. */
#define SECONDS_PER_BYTE 1e-9
#define DEBUG_FILE_SECONDS 0.1

typedef struct {
    ModuleNote note;
    GHashTable *frames, *variables[2]; /* sets of offsets, as in StoredNames */
} Need;

static void free_need(void *data) {
    Need *need = data;
    g_hash_table_unref(need->frames);
    g_hash_table_unref(need->variables[false]), g_hash_table_unref(need->variables[true]);
    g_free(need);
}

static Need *need_of(GHashTable *needs, const ModuleNote *note) {
    Need *need = g_hash_table_lookup(needs, note->names);
    if (need) return need;
    Need fresh = {*note,
                  g_hash_table_new(NULL, NULL),
                  {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)}};
    g_hash_table_insert(needs, (char *)note->names, need = g_memdup2(&fresh, sizeof fresh));
    return need;
}

static void add_frames(GHashTable *needs, const Image *image) {
    for (uint32_t id = 0; id < image->definitions.page_count * SPARSE_PAGE; id++) {
        const Definition *frame = image_definition(image, id, NOTE_FRAMES);
        const ModuleNote *note =
            frame && !(frame->word & FRAME_PYTHON) ? image_module(image, frame->word >> 48) : NULL;
        if (note && !(note->flags & MODULE_SHIM))
            g_hash_table_add(need_of(needs, note)->frames,
                             GSIZE_TO_POINTER((frame->word & FRAME_ADDRESS_MASK) - 1 - note->bias));
    }
}

static void add_variables(GHashTable *needs, Image *image) {
    g_autoptr(GArray) snapshots = snapshots_read(image);
    FOR_EACH_VALUE (Snapshot, snapshot, snapshots)
        FOR_EACH_VALUE (HeldNode, node, snapshot->nodes) {
            const ModuleNote *note = node->place ? image_module_at(image, node->module) : NULL;
            if (note)
                g_hash_table_add(need_of(needs, note)->variables[node->is_thread_local],
                                 GSIZE_TO_POINTER(node->place - 1));
        }
}

static bool is_users(const ModuleNote *note) {
    return (classify_module(note) & (IS_USER | IS_INSTALLED)) == IS_USER;
}

static int by_urgency(const void *a, const void *b) {
    const Need *first = *(Need **)a, *second = *(Need **)b;
    return COMPARE(is_users(&second->note), is_users(&first->note))
               ?: COMPARE(g_hash_table_size(second->frames), g_hash_table_size(first->frames));
}

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static bool is_affordable(const ModuleNote *note, double deadline) {
    struct stat status;
    return stat(note->path, &status) == 0 &&
           cpu_seconds() + SECONDS_PER_BYTE * (double)status.st_size + DEBUG_FILE_SECONDS <
               deadline;
}

void keep_names(const GPtrArray *images, double seconds) {
    double deadline = cpu_seconds() + seconds;
    g_autoptr(GHashTable) needs = g_hash_table_new_full(NULL, NULL, NULL, free_need);
    FOR_EACH (Image, image, images) {
        TEXT_SCOPE;
        image_refresh(image);
        notes_read(image, NOTES_DEFINITIONS);
        add_frames(needs, image);
        add_variables(needs, image);
        image_drop_definitions(image);
        image_rest(image);
    }
    g_autoptr(GPtrArray) ordered = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, needs);
    for (void *need; g_hash_table_iter_next(&each, NULL, &need);) g_ptr_array_add(ordered, need);
    g_ptr_array_sort(ordered, by_urgency);
    FOR_EACH (Need, need, ordered)
        if (is_users(&need->note) || is_affordable(&need->note, deadline))
            module_store_names(module_for(&need->note), need->frames, need->variables);
}
