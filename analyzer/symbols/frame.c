#include "symbols/frame.h"

#include "base/format.h"
#include "trace_format.h"

#include <inttypes.h>
#include <string.h>

G_LOCK_DEFINE_STATIC(tables);

static size_t stack_size(int depth) { return offsetof(Stack, frames) + depth * sizeof(Frame *); }

static guint hash_frame(const void *frame) { return XXH3_64bits(frame, sizeof(Frame)); }
static gboolean same_frame(const void *a, const void *b) {
    return memcmp(a, b, sizeof(Frame)) == 0;
}

static guint hash_stack(const void *data) {
    const Stack *stack = data;
    return XXH3_64bits(stack->frames, stack->depth * sizeof(Frame *));
}

static gboolean same_stack(const void *a, const void *b) {
    const Stack *first = a, *second = b;
    return first->depth == second->depth &&
           memcmp(first->frames, second->frames, first->depth * sizeof(Frame *)) == 0;
}

/* Takes over `value`. */
static const void *intern(GHashTable **table, GHashFunc hash, GEqualFunc same, void *value) {
    G_LOCK(tables);
    if (!*table) *table = g_hash_table_new(hash, same);
    void *known = g_hash_table_lookup(*table, value);
    if (known)
        g_free(value);
    else
        g_hash_table_add(*table, value);
    G_UNLOCK(tables);
    return known ? known : value;
}

const Frame *frame_intern(Frame frame) {
    static GHashTable *frames;
    return intern(&frames, hash_frame, same_frame, g_memdup2(&frame, sizeof frame));
}

const Stack *stack_intern(const Frame *const *frames, int depth) {
    static GHashTable *stacks;
    Stack *stack = g_malloc(stack_size(depth));
    stack->depth = depth;
    for (int i = 0; i < depth; i++) stack->frames[i] = frames[i];
    return intern(&stacks, hash_stack, same_stack, stack);
}

const Frame *cut_frame(void) {
    return frame_intern((Frame){.function = g_intern_string("[stack cut at 256 frames]")});
}

int stack_user_frame(const Stack *stack) {
    int native = -1;
    for (int i = 0; i < stack->depth; i++) {
        unsigned flags = stack->frames[i]->flags;
        if (flags & IS_USER && flags & IS_SCRIPT) return i;
        if (flags & IS_USER && native < 0) native = i;
    }
    return native;
}

int stack_maker(const Stack *stack) {
    for (int i = 0; i < stack->depth; i++)
        if (!(stack->frames[i]->flags & IS_PLUMBING)) return i;
    return -1;
}

const char *frame_name(const Frame *frame) {
    if (frame->function) return frame->function;
    if (frame->module) return text("%s+0x%" PRIx64, base_name(frame->module), frame->offset);
    return text("0x%" PRIx64, frame->offset);
}

const char *frame_place(const Frame *frame) {
    if (!frame->file) return "";
    return frame->line ? text("%s:%d", base_name(frame->file), frame->line)
                       : base_name(frame->file);
}

const char *frame_package(const Frame *frame) {
    static const char folder[] = "-packages/"; /* site-packages, or Debian's dist-packages */
    const char *path = frame->module ? frame->module : frame->file;
    const char *found = path ? g_strrstr(path, folder) : NULL;
    return found
               ? intern_text(found + strlen(folder), (gssize)strcspn(found + strlen(folder), "/."))
               : NULL;
}

bool frame_is_called(const Frame *frame, const char *name) {
    TEXT_SCOPE;
    const char *brief = frame->function ? short_function(frame->function) : NULL;
    return brief && (g_str_equal(name, frame->function) || g_str_equal(name, brief) ||
                     g_str_has_suffix(brief, text("::%s", name)));
}

bool frame_is_rust(const Frame *frame) {
    const char *symbol = frame->symbol ?: "";
    return g_str_has_prefix(symbol, "_R") || g_str_has_prefix(symbol, "__rust_") ||
           g_str_has_prefix(symbol, "__rdl_") ||
           (g_str_has_prefix(symbol, "_ZN") && regex_finds(MATCH_CASE "17h[0-9a-f]{16}E$", symbol));
}

bool stack_has(const Stack *stack, unsigned flag) {
    for (int i = 0; i < stack->depth; i++)
        if (stack->frames[i]->flags & flag) return true;
    return false;
}

static bool is_users(const Frame *frame) {
    return (frame->flags & (IS_USER | IS_INSTALLED)) == IS_USER;
}

/* What libc allocates in strdup or fopen, it hands to its caller. */
bool stack_is_users(const Stack *stack) {
    for (int i = 0; i < stack->depth; i++) {
        const Frame *frame = stack->frames[i];
        if (!(frame->flags & (IS_PLUMBING | IS_INTERPRETER)) &&
            !(frame->module && g_str_has_prefix(base_name(frame->module), "libc.so")))
            return is_users(frame);
    }
    return false;
}

/* A line that only waits has made no call of that stack's. */
bool stack_has_users_code(const Stack *stack) {
    for (int i = 0; i < stack->depth && !(stack->frames[i]->flags & IS_WAIT); i++)
        if (is_users(stack->frames[i])) return true;
    return false;
}
