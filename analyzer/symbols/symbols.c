#include "symbols/symbols.h"

#include "base/format.h"
#include "symbols/classify.h"
#include "symbols/internal.h"
#include "symbols/jit_dump.h"
#include "symbols/module.h"
#include "symbols/perf_map.h"
#include "symbols/python_origins.h"
#include "symbols/waiting.h"

#include <string.h>

struct Namer {
    const Image *image;
    GHashTable *frames[2]; /* a frame's word to its Stack, by `all_frames` */
    bool all_frames;       /* of the stack that is being named */
    GArray *perf_map, *jit_dump;
    GPtrArray *woven;
    GHashTable *wrappers; /* as frame_code gives them */
    Waits *waits;
    TaskMakers *task_makers; /* NULL until they are needed */
    bool opens_no_files;
};

char **namer_skipped;

G_LOCK_DEFINE_STATIC(modules);

Namer *namer_new(const Image *image) {
    return g_memdup2(&(Namer){image,
                              {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
                              .woven = g_ptr_array_new(),
                              .wrappers = g_hash_table_new(NULL, NULL),
                              .waits = waits_new(image)},
                     sizeof(Namer));
}

Namer *namer_without_files(const Image *image) {
    Namer *namer = namer_new(image);
    namer->opens_no_files = true;
    return namer;
}

void namer_free(Namer *namer) {
    g_hash_table_unref(namer->frames[false]), g_hash_table_unref(namer->frames[true]);
    g_clear_pointer(&namer->perf_map, g_array_unref);
    g_clear_pointer(&namer->jit_dump, g_array_unref);
    g_ptr_array_unref(namer->woven);
    g_hash_table_unref(namer->wrappers);
    waits_free(namer->waits);
    g_clear_pointer(&namer->task_makers, task_makers_free);
    g_free(namer);
}

static const Stack *one_frame(const Frame *frame) { return stack_intern(&frame, 1); }

static const Stack *name_python(const Namer *namer, uint64_t word) {
    const Definition *function =
        image_definition(namer->image, word >> 32 & (TRACE_MAX_IDS - 1), NOTE_FUNCTION);
    if (!function) return stack_intern(NULL, 0);
    Frame frame = {function->name_and_file[0], .file = function->name_and_file[1],
                   .line = MAX((int32_t)word, 0)};
    if (g_str_equal(frame.file, SENT_FILE) && !namer->opens_no_files)
        frame.file =
            origin_of_sent_function(namer->image, frame.function, frame.line) ?: frame.file;
    frame.flags = word & FRAME_FOREIGN ? classify_script(frame.file)
                                       : classify_python(frame.file, &namer->image->header);
    return one_frame(frame_intern(frame));
}

static const Stack *name_generated(Namer *namer, uint64_t call) {
    if (!namer->perf_map) namer->perf_map = perf_map_read(namer->image);
    const GeneratedCode *code = generated_at(namer->perf_map, call);
    if (!code && !namer->jit_dump) namer->jit_dump = jit_dump_read(namer->image);
    if (!code) code = generated_at(namer->jit_dump, call);
    if (!code) return one_frame(frame_intern((Frame){.offset = call}));
    Frame frame = {code->name, code->name, code->file, .line = generated_line(code, call)};
    if (!julia_frame(&frame)) frame.symbol = NULL;
    if (is_users_java(code->name)) frame.flags = IS_USER;
    /* Under `python -X perf`, trampolines repeat the Python frames. */
    if (g_str_has_prefix(code->name, "py::")) frame.flags = IS_INTERPRETER;
    return one_frame(frame_intern(frame));
}

static const Stack *name_native(Namer *namer, uint64_t word) {
    uint64_t call = (word & FRAME_ADDRESS_MASK) - 1;
    const ModuleNote *note = image_module(namer->image, word >> 48);
    if (note && note->flags & MODULE_SHIM) return stack_intern(NULL, 0);
    if (namer->opens_no_files)
        return one_frame(frame_intern((Frame){.module = note ? intern_text(note->path, -1) : NULL,
                                              .offset = call,
                                              .flags = note ? classify_unnamed(note) : 0}));
    if (note) {
        G_LOCK(modules);
        /* An interpreter's lines take long to read, and its frames are seldom shown. */
        bool needs_lines = namer->all_frames || classify_module(note) != IS_INTERPRETER;
        const Stack *frames =
            (needs_lines ? module_frames : module_function)(module_for(note), call - note->bias);
        G_UNLOCK(modules);
        return frames;
    }
    return name_generated(namer, call);
}

const ModuleNote *namer_module(const Namer *namer, const char *path) {
    return image_module_at(namer->image, path);
}

bool namer_is_installed(const Namer *namer, const char *path) {
    const ModuleNote *note = namer_module(namer, path);
    return note && (classify_module(note) & (IS_USER | IS_INSTALLED)) != IS_USER;
}

bool namer_mentions(const ModuleNote *note, const char *words) {
    G_LOCK(modules);
    bool does = module_mentions(module_for(note), words);
    G_UNLOCK(modules);
    return does;
}

Variable namer_variable(const Namer *namer, const char *path, uint64_t offset, bool thread_local) {
    const ModuleNote *found = namer_module(namer, path);
    G_LOCK(modules);
    Variable variable = module_variable(found ? module_for(found) : NULL, offset, thread_local);
    G_UNLOCK(modules);
    return variable;
}

static const Stack *frames_of(Namer *namer, uint64_t word) {
    const Stack *frames =
        g_hash_table_lookup(namer->frames[namer->all_frames], GSIZE_TO_POINTER(word));
    if (frames) return frames;
    frames = word == FRAME_CUT     ? one_frame(cut_frame())
             : word & FRAME_PYTHON ? name_python(namer, word)
                                   : name_native(namer, word);
    g_hash_table_insert(namer->frames[namer->all_frames], GSIZE_TO_POINTER(word), (void *)frames);
    return frames;
}

/* Walks a chain of frames outward. A damaged trace may hold a cycle, so the length is bounded. */
typedef struct {
    uint32_t next;
    int left;
} Chain;

static bool chain_next(const Namer *namer, Chain *chain, uint64_t *word) {
    const Definition *frame =
        chain->left-- > 0 ? image_definition(namer->image, chain->next, NOTE_FRAMES) : NULL;
    if (!frame) return false;
    *word = frame->word;
    chain->next = frame->link;
    return true;
}

static void weave(Namer *namer, const Stack *frames, unsigned hidden) {
    GPtrArray *woven = namer->woven;
    for (int i = 0; i < frames->depth; i++) {
        unsigned flags = frames->frames[i]->flags & hidden;
        if (!(flags & IS_INTERPRETER) && !(flags & IS_ALLOCATOR && !woven->len))
            g_ptr_array_add(woven, (void *)frames->frames[i]);
    }
}

/* The Python frames that one call of the interpreter's loop runs. Returns false at their end. */
static bool weave_python_group(Namer *namer, Chain *python) {
    uint64_t word = 0;
    while (!(word & FRAME_ENTRY)) {
        if (!chain_next(namer, python, &word)) return false;
        weave(namer, frames_of(namer, word), 0);
    }
    return true;
}

/* Libraries compile text all the time: dataclasses, kernel launchers, a worker's `python -c`. Such
 * code counts as the user's only on a stack that has no file of theirs. */
static void disown_generated(GPtrArray *woven) {
    bool has_file = false;
    FOR_EACH (Frame, frame, woven)
        has_file |=
            frame->flags & IS_PYTHON && frame->flags & IS_USER && !is_generated_python(frame);
    for (guint i = 0; has_file && i < woven->len; i++) {
        Frame frame = *(const Frame *)woven->pdata[i];
        if (!(frame.flags & IS_USER) || !is_generated_python(&frame)) continue;
        frame.flags &= ~IS_USER;
        woven->pdata[i] = (void *)frame_intern(frame);
    }
}

/* Both chains can be cut, and they need not end at the same call. */
static void keep_last_cut(const Namer *namer) {
    const Stack *cut =
        g_hash_table_lookup(namer->frames[namer->all_frames], GSIZE_TO_POINTER(FRAME_CUT));
    bool seen = false;
    for (guint i = cut ? namer->woven->len : 0; i--;) {
        if (namer->woven->pdata[i] != cut->frames[0]) continue;
        if (seen) g_ptr_array_remove_index(namer->woven, i);
        seen = true;
    }
}

/* A task that runs only a library's code gets the user's line that made it, outside its own frames.
 */
static void add_task_maker(Namer *namer) {
    GPtrArray *woven = namer->woven;
    const Frame *coroutine = NULL;
    for (guint i = 0; i < woven->len && !namer->opens_no_files; i++) {
        const Frame *frame = woven->pdata[i];
        if (frame->flags & IS_USER) return;
        if (!(frame->flags & IS_EVENT_LOOP)) {
            if (frame->flags & IS_PYTHON) coroutine = frame;
            continue;
        }
        if (!coroutine) return;
        if (!namer->task_makers) namer->task_makers = task_makers_new(namer->image);
        const Frame *maker = task_maker_of(namer->task_makers, coroutine);
        if (maker) g_ptr_array_insert(woven, (int)i, (void *)maker);
        return;
    }
}

static const Frame *wait_frame(void) {
    return frame_intern((Frame){g_intern_static_string("(another thread waits for this one)"),
                                .flags = IS_WAIT | IS_PLUMBING});
}

const Stack *namer_stack(Namer *namer, uint32_t site, bool all_frames) {
    TEXT_SCOPE;
    const Definition *definition = image_definition(namer->image, site, NOTE_SITE);
    if (!definition) return stack_intern(NULL, 0);
    Chain native = {definition->native, TRACE_MAX_DEPTH + 1},
          python = {waits_python_frames(namer->waits, definition), TRACE_MAX_DEPTH + 1};
    unsigned hidden = all_frames ? 0 : IS_ALLOCATOR | (python.next ? IS_INTERPRETER : 0);
    GPtrArray *woven = namer->woven;
    g_ptr_array_set_size(woven, 0);
    namer->all_frames = all_frames;

    /* Python frames left over when the native stack has lost an interpreter call, or was cut, go
     * after the last frame that was the interpreter's. */
    guint after_interpreter = G_MAXUINT;
    for (uint64_t word; chain_next(namer, &native, &word);) {
        const Stack *frames = frames_of(namer, word);
        unsigned flags = frames->depth ? frames->frames[frames->depth - 1]->flags : 0;
        if (flags & IS_EVAL_LOOP) weave_python_group(namer, &python);
        weave(namer, frames, hidden);
        if (flags & IS_INTERPRETER) after_interpreter = woven->len;
    }
    after_interpreter = MIN(after_interpreter, woven->len);
    g_autoptr(GPtrArray) outer = g_ptr_array_new();
    for (guint i = after_interpreter; i < woven->len; i++) g_ptr_array_add(outer, woven->pdata[i]);
    g_ptr_array_set_size(woven, (int)after_interpreter);
    if (python.next && python.next != definition->python && python.left > TRACE_MAX_DEPTH)
        g_ptr_array_add(woven, (void *)wait_frame());
    while (weave_python_group(namer, &python)) continue;
    g_ptr_array_extend(woven, outer, NULL, NULL);
    keep_last_cut(namer);
    disown_generated(woven);
    add_task_maker(namer);
    return stack_intern((const Frame *const *)woven->pdata, (int)woven->len);
}

void namer_add_wrapper(Namer *namer, const void *code) {
    g_hash_table_add(namer->wrappers, (void *)code);
}

void namer_forget_wrappers(Namer *namer) { g_hash_table_remove_all(namer->wrappers); }

static bool is_skipped(const Frame *frame) {
    for (char **name = namer_skipped; name && *name; name++)
        if (frame_is_called(frame, *name)) return true;
    return false;
}

const Stack *namer_blame(const Namer *namer, const Stack *stack) {
    TEXT_SCOPE;
    int first = 0;
    for (int i = 0; i + 1 < stack->depth; i++)
        if (is_skipped(stack->frames[i])) first = i + 1;
    for (int i = first; i + 1 < stack->depth; i++) {
        if (!(stack->frames[i]->flags & IS_USER)) continue;
        if (!g_hash_table_contains(namer->wrappers, frame_code(stack->frames[i]))) break;
        first = i + 1;
    }
    return stack_intern(stack->frames + first, stack->depth - first);
}
