#include "site/foreign.h"

#include "site/intern.h"
#include "trace/trace.h"

// clang-format off
#define RUNTIMES(X) \
    X(ruby)         \
    X(v8)           \
    X(jvm)          \
    X(go)
// clang-format on

#define DECLARE(name) extern const ForeignRuntime foreign_##name;
#define ROW(name) &foreign_##name,

RUNTIMES(DECLARE)
static const ForeignRuntime *const runtimes[] = {RUNTIMES(ROW)};

/* A process may have several copies of a runtime. Only the first is read. */
static struct {
    const struct link_map *object;
    bool is_readable;
} found[COUNT(runtimes)];

bool foreign_found;

unsigned foreign_notice(const struct link_map *object) {
    unsigned flags = 0;
    for (size_t i = 0; i < COUNT(runtimes); i++) {
        bool is_readable = false;
        if (!LOAD(found[i].object) && runtimes[i]->notice(object, &is_readable) &&
            SWAP_IF(found[i].object, NULL, object) && is_readable)
            STORE(found[i].is_readable, true), STORE(foreign_found, true);
        if (LOAD(found[i].object) == object) flags |= runtimes[i]->module_flag;
    }
    return flags;
}

void foreign_forget(const struct link_map *object) {
    for (size_t i = 0; i < COUNT(runtimes); i++)
        if (LOAD(found[i].object) == object)
            STORE(found[i].is_readable, false), STORE(found[i].object, NULL);
}

void foreign_describe(Thread *thread, const Unwinder *unwinder, ForeignStack *stack) {
    stack->native_depth = stack->script_depth = 0;
    for (size_t i = 0; i < COUNT(runtimes) && !stack->native_depth && !stack->script_depth; i++)
        if (LOAD(found[i].is_readable)) runtimes[i]->describe(thread, unwinder, stack);
}

uint32_t foreign_function(Thread *thread, ForeignText name, ForeignText file) {
    uint64_t hash =
        XXH3_64bits_withSeed(name.characters, name.size, XXH3_64bits(file.characters, file.size));
    uint32_t id = intern_find(hash);
    if (id || !(id = intern_new_ids(1))) return id;
    Note note = note_begin(thread, NOTE_FUNCTION, name.size + file.size);
    note_number(&note, id);
    note_number(&note, name.width), note_bytes(&note, name.characters, name.size);
    note_number(&note, file.width), note_bytes(&note, file.characters, file.size);
    note_publish(&note);
    intern_add(hash, id);
    return id;
}

static void add_frame(Frame *frames, int *depth, uint64_t word) {
    if (*depth > TRACE_MAX_DEPTH || word == FRAME_LEFT_OUT) return;
    frames[*depth].word = word;
    frames[*depth].hash = stack_hash(*depth ? frames[*depth - 1].hash : 0, word);
    ++*depth;
}

void foreign_add_script(ForeignStack *stack, uint32_t function, uint32_t line) {
    if (function)
        add_frame(stack->script, &stack->script_depth,
                  FRAME_PYTHON | FRAME_FOREIGN | (uint64_t)function << 32 | line);
}

void foreign_add_native(ForeignStack *stack, uint64_t word) {
    add_frame(stack->native, &stack->native_depth, word);
}

void foreign_warn(const char *runtime) {
    char text[128];
    text_join(text, sizeof text, "this release of ", runtime,
              " is unknown to seep, so its stacks have only native frames", NULL);
    trace_warn_quietly(text);
}
