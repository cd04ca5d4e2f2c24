#include "site/python.h"

#include "base/config.h"
#include "base/symbols.h"
#include "site/cfi.h"
#include "site/intern.h"
#include "site/modules.h"
#include "site/python_layout.h"
#include "site/stacks.h"
#include "trace/trace.h"

enum {
    OBJECT_TYPE = 8,
    TYPE_DEALLOC = 48,
    IS_ENTRY_3_11 = 68,
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_C = 3
};
/* After so many calls in a row, an import may be running a program's loop. */
enum { LONGEST_IMPORT = 1 << 16 };
enum { CODE_BITS = 16, LINE_BITS = 14, MAX_WAITS = 1000 };

bool python_found;
CodeRange python_code;
PythonFrames python_frames;

static struct {
    const char *(*thread_state)(void);
    int (*is_finalizing)(void);
    bool running; /* a thread state has been seen */
    const void *code_type, *runtime;
    void (*free_code)(void *code);
    const struct link_map *object;
    const void *remembered;  /* in an interpreter that no stack may have run through yet */
    uint32_t importer;       /* the ID of the function that every import runs in */
    const void *import_code; /* its code; NULL if imports get whole stacks */
    uint64_t epoch;          /* counts the deaths of code objects that a key may stand for */
} python;

/* Live code objects: the rest of the address, whether it is installed, and the function's ID. */
enum { IS_INSTALLED = TRACE_MAX_IDS, CODE_TAG_UNIT = 2 * TRACE_MAX_IDS };
PER_IMAGE static uint64_t known_code[1 << CODE_BITS];

INLINE uint64_t *code_entry(const void *code) {
    uintptr_t address = (uintptr_t)code >> 3;
    return &known_code[(address ^ address >> CODE_BITS) % COUNT(known_code)];
}

INLINE uint64_t code_tag(const void *code) { return (uintptr_t)code >> (3 + CODE_BITS); }

/* A new code object often takes a dead one's address, so its death must be seen. */
static void free_code_and_forget(void *code) {
    python.free_code(code);
    if (code == LOAD(python.import_code)) STORE(python.import_code, NULL);
    if (!LOAD(*code_entry(code))) return;
    STORE(*code_entry(code), 0);
    FETCH_ADD(python.epoch, 1);
}

static void note_text(Note *note, PythonText text) {
    note_number(note, text.width);
    note_bytes(note, text.characters, text.size);
}

static bool text_is(PythonText text, const char *word) {
    return text.size == strlen(word) && memcmp(text.characters, word, text.size) == 0;
}

/* Code that is compiled from text belongs to whoever runs it. */
static bool is_installed(PythonText file) {
    static const char *const folders[] = {PYTHON_PACKAGE_FOLDERS};
    bool found = file.size && *(const char *)file.characters == '<';
    for (size_t i = 0; i < COUNT(folders) && !found; i++)
        found = memmem(file.characters, file.size, folders[i], strlen(folders[i]));
    return found;
}

static void note_importer(const char *code, uint32_t id) {
    STORE(python.importer, id);
    if (!config.holders && !config.interpreter_frames) STORE(python.import_code, code);
}

/* Returns its entry without the tag. */
static SLOW_PATH uint32_t define_function(Thread *thread, const char *code) {
    const PythonLayout *layout = &python_frames.layout;
    if (FIELD(const void *, code, OBJECT_TYPE + layout->header) != python.code_type) return 0;
    PythonText texts[] = {python_text(layout, FIELD(const void *, code, layout->name)),
                          python_text(layout, FIELD(const void *, code, layout->file)),
                          python_line_table(layout, code)};
    uint64_t hash = FIELD(int, code, layout->first_line);
    for (size_t i = 0; i < COUNT(texts); i++)
        hash = XXH3_64bits_withSeed(texts[i].characters, texts[i].size, hash);
    uint32_t id = intern_find(hash);
    if (!id && (id = intern_new_ids(1))) {
        Note note = note_begin(thread, NOTE_FUNCTION, texts[0].size + texts[1].size);
        note_number(&note, id);
        note_text(&note, texts[0]);
        note_text(&note, texts[1]);
        note_publish(&note);
        intern_add(hash, id);
    }
    if (!id) return 0;
    if (text_is(texts[0], PYTHON_IMPORTER) && text_is(texts[1], "<frozen importlib._bootstrap>"))
        note_importer(code, id);
    if (is_installed(texts[1])) id |= IS_INSTALLED;
    STORE(*code_entry(code), code_tag(code) * CODE_TAG_UNIT + id);
    return id;
}

/* These give 0 if `code` is no code object. */
INLINE uint32_t flagged_function_of(Thread *thread, const char *code) {
    uint64_t entry = LOAD(*code_entry(code));
    return LIKELY(entry / CODE_TAG_UNIT == code_tag(code)) ? entry % CODE_TAG_UNIT
                                                           : define_function(thread, code);
}

INLINE uint32_t function_of(Thread *thread, const char *code) {
    return flagged_function_of(thread, code) % TRACE_MAX_IDS;
}

INLINE const char *code_of(const PythonLayout *layout, const char *frame) {
    return (char *)(FIELD(uintptr_t, frame, layout->code) & ~3UL);
}

INLINE bool is_owned_by_c(const PythonLayout *layout, const char *frame) {
    return layout->minor > 11 && FIELD(uint8_t, frame, layout->owner) >= OWNED_BY_C;
}

INLINE PythonFrame shown(const char *code, uint64_t function, int32_t offset, uint64_t entry) {
    return (PythonFrame){0, code, FRAME_PYTHON | entry | function << 32 | (uint32_t)offset};
}

INLINE PythonFrame hidden(uint64_t entry) {
    return (PythonFrame){.word = entry ? FRAME_PYTHON | entry : FRAME_LEFT_OUT};
}

/* Up to 3.10 each frame is an object, run by its own call of the interpreter's loop. */
INLINE PythonFrame read_frame_object(Thread *thread, const PythonLayout *layout,
                                     const char *frame) {
    const char *code = FIELD(const char *, frame, layout->code);
    uint32_t function = function_of(thread, code);
    int last = FIELD(int, frame, layout->instruction);
    return function ? shown(code, function, layout->minor == 10 ? 2 * last : last, FRAME_ENTRY)
                    : hidden(FRAME_ENTRY);
}

INLINE PythonFrame read_frame(Thread *thread, const PythonLayout *layout, const char *frame) {
    if (layout->minor < 11) return read_frame_object(thread, layout, frame);
    uint8_t owner = FIELD(uint8_t, frame, layout->owner);
    if (is_owned_by_c(layout, frame)) return hidden(FRAME_ENTRY);
    uint64_t entry = layout->minor == 11 && FIELD(bool, frame, IS_ENTRY_3_11) ? FRAME_ENTRY : 0;
    const char *code = code_of(layout, frame);
    uint32_t function = code ? function_of(thread, code) : 0;
    if (!function) return hidden(entry);
    const char *bytecode = code + layout->bytecode;
    if (layout->private_copies)
        bytecode = FIELD(const char *, FIELD(const char *, code, layout->private_copies),
                         8 + 8L * FIELD(int, frame, layout->private_index));
    int32_t offset = (int32_t)(FIELD(const char *, frame, layout->instruction) - bytecode);
    /* Like a traceback, leave out a frame that has not reached its first real instruction. */
    bool started =
        owner == OWNED_BY_GENERATOR || offset >= 2 * FIELD(int, code, layout->first_traceable);
    return started ? shown(code, function, offset, entry) : hidden(entry);
}

/* Finalisation frees the states of other threads that still run, so ask again after each load. */
INLINE bool may_be_freed(void) { return !libc_has_one_thread() && python.is_finalizing(); }

INLINE const char *top_frame(const PythonLayout *layout) {
    const char *state = python.is_finalizing() ? NULL : python.thread_state();
    if (!state) return NULL;
    if (UNLIKELY(!LOAD(python.running)) && SWAP_IF(python.running, false, true))
        python_upcall_running(python.object);
    const char *frame = FIELD(const char *volatile, state, layout->top_frame);
    if (frame && layout->cframe_frame >= 0)
        frame = may_be_freed() ? NULL : FIELD(const char *volatile, frame, layout->cframe_frame);
    return may_be_freed() ? NULL : frame;
}

/* An instruction's address is even, which leaves a bit for 3.11's flag. */
INLINE uint64_t place_of(const PythonLayout *layout, int minor, const char *frame) {
    return python_instruction(layout, minor, frame) +
           (minor == 11 ? FIELD(uint8_t, frame, IS_ENTRY_3_11) : 0);
}

/* `import` is the frame of the innermost import. Returns 0 if the stack is to be whole after all.
 * Each import ends with the death of its module's code, so the epoch tells one from the next. */
static uint64_t import_key(Thread *thread, const char *top, const char *import) {
    const PythonLayout *layout = &python_frames.layout;
    const char *frame = top;
    for (; frame != import; frame = FIELD(const char *, frame, layout->caller))
        if (!is_owned_by_c(layout, frame) && code_of(layout, frame) &&
            !(flagged_function_of(thread, code_of(layout, frame)) & IS_INSTALLED))
            return 0;
    uint64_t place = (uintptr_t)import;
    frame = import;
    for (int i = 0; i < 2 && (frame = FIELD(const char *, frame, layout->caller)); i++)
        place = stack_hash(place, place_of(layout, layout->minor, frame));
    PythonStack *stack = &stacks_of(thread)->python;
    stack->import_top = top, stack->import_top_code = code_of(layout, top);
    stack->import_calls = place == stack->import_place ? stack->import_calls + 1 : 0;
    stack->import_place = place;
    stack->import_key = stack_hash(LOAD(python.epoch) * TRACE_MIXER, place) | IN_IMPORT;
    return stack->import_calls < LONGEST_IMPORT ? stack->import_key : 0;
}

/* `thread` is NULL for the key of the whole stack. */
INLINE uint64_t key_from(Thread *thread, int minor, const char *top) {
    const PythonLayout *layout = &python_frames.layout;
    const char *frame = top, *import_code = thread ? LOAD(python.import_code) : NULL;
    uint64_t key = LOAD(python.epoch) * TRACE_MIXER;
    for (int left = TRACE_MAX_DEPTH + 1; frame && left; left--) {
        if (thread && UNLIKELY(code_of(layout, frame) == import_code) && import_code) {
            uint64_t short_key = import_key(thread, top, frame);
            if (short_key) return short_key;
            import_code = NULL;
        }
        key = (rotated(key, 23) + place_of(layout, minor, frame)) * TRACE_MIXER;
        frame = FIELD(const char *, frame, layout->caller);
    }
    return key & ~(uint64_t)IN_IMPORT;
}

/* One frame makes most of a module's objects in a row, as it reads the module's file. */
INLINE bool is_in_same_import(PythonStack *stack, const char *top) {
    if (LIKELY(!stack->import_top)) return false;
    if (top == stack->import_top && code_of(&python_frames.layout, top) == stack->import_top_code &&
        ++stack->import_calls < LONGEST_IMPORT)
        return true;
    stack->import_top = NULL;
    return false;
}

/* Each kind of frame gets a loop of its own, with no test of the kind in it. */
INLINE uint64_t key_of(Thread *thread, const char *frame) {
    int minor = python_frames.layout.minor;
    if (!frame) return 0;
    if (thread && is_in_same_import(&stacks_of(thread)->python, frame))
        return stacks_of(thread)->python.import_key;
    if (minor == 11) return key_from(thread, 11, frame);
    return minor > 11 ? key_from(thread, 12, frame) : key_from(thread, 10, frame);
}

uint64_t python_key(Thread *thread) {
    STORE(thread->walking, true);
    uint64_t key = key_of(NULL, top_frame(&python_frames.layout));
    STORE(thread->walking, false);
    return key;
}

uint64_t python_short_key(Thread *thread) {
    STORE(thread->walking, true);
    uint64_t key = key_of(thread, top_frame(&python_frames.layout));
    STORE(thread->walking, false);
    return key;
}

uint64_t python_key_with_gil(Thread *thread) { return key_of(thread, python_frame_with_gil()); }

const uint32_t *python_instruction_field(Thread *thread, uint32_t *value) {
    STORE(thread->walking, true);
    const char *frame = top_frame(&python_frames.layout);
    const uint32_t *field = frame ? (const void *)(frame + python_frames.layout.instruction) : NULL;
    *value = field ? *field : 0;
    STORE(thread->walking, false);
    return field;
}

/* Reads only the frames that differ from those of the last walk. */
static void update_stack(Thread *thread, PythonStack *stack, int depth) {
    const PythonLayout *layout = &python_frames.layout;
    uint64_t epoch = LOAD(python.epoch), hash = 0;
    int kept = stack->epoch == epoch ? stack->depth : 0;
    for (int i = 0; i < depth; i++) {
        const char *frame = stack->running[depth - 1 - i];
        uint64_t place = frame ? place_of(layout, layout->minor, frame) : FRAME_CUT;
        PythonFrame *seen = &stack->seen[i];
        if (i >= kept || seen->place != place) {
            kept = 0;
            *seen = frame ? read_frame(thread, layout, frame) : (PythonFrame){.word = FRAME_CUT};
            seen->place = place;
            stack->frames[i].hash =
                seen->word == FRAME_LEFT_OUT ? hash : stack_hash(hash, seen->word);
        }
        hash = stack->frames[i].hash;
    }
    stack->depth = depth, stack->epoch = epoch, stack->hash = hash;
}

uint64_t python_walk(Thread *thread, uint64_t key) {
    const PythonLayout *layout = &python_frames.layout;
    PythonStack *stack = &stacks_of(thread)->python;
    if (key == stack->key) return stack->hash;
    STORE(thread->walking, true);
    int depth = 0;
    const char *frame = key ? top_frame(layout) : NULL;
    while (key & IN_IMPORT && frame && code_of(layout, frame) != LOAD(python.import_code))
        frame = FIELD(const char *, frame, layout->caller);
    for (; frame && depth < TRACE_MAX_DEPTH; frame = FIELD(const char *, frame, layout->caller))
        stack->running[depth++] = frame;
    if (frame) stack->running[depth++] = NULL; /* for those that are cut off */
    update_stack(thread, stack, depth);
    stack->key = key;
    STORE(thread->walking, false);
    return stack->hash;
}

bool python_is_importing(const PythonStack *stack) {
    for (const PythonFrame *frame = stack->seen; frame < stack->seen + stack->depth; frame++)
        if (frame->code && (frame->word >> 32) % TRACE_MAX_IDS == LOAD(python.importer))
            return true;
    return false;
}

static int line_of(Thread *thread, const PythonFrame *frame) {
    PythonStack *stack = &stacks_of(thread)->python;
    uint32_t function = (frame->word >> 32) % TRACE_MAX_IDS;
    __auto_type last = &stack->lines[function % COUNT(stack->lines)];
    if (last->function != function) last->cursor = (LineCursor){0};
    last->function = function;
    return python_line(&python_frames.layout, frame->code, (int32_t)frame->word, &last->cursor);
}

/* Finding a line means reading the code's table, so the last ones are kept. An entry
 * is the high half of the word's hash, then the line. */
PER_IMAGE static uint64_t known_lines[1 << LINE_BITS];

uint64_t python_frame_word(Thread *thread, const PythonFrame *frame) {
    if (!frame->code) return frame->word;
    uint64_t hash = stack_hash(0, frame->word & ~FRAME_ENTRY);
    uint64_t *place = &known_lines[hash % COUNT(known_lines)], entry = LOAD(*place);
    if ((entry ^ hash) >> 32) {
        STORE(thread->walking, true);
        bool is_readable = python_found && !python.is_finalizing();
        int line = is_readable ? line_of(thread, frame) : 0;
        STORE(thread->walking, false);
        entry = hash >> 32 << 32 | (uint32_t)line;
        if (is_readable) STORE(*place, entry);
    }
    return frame->word >> 32 << 32 | (uint32_t)entry;
}

void python_before_unmap(void) {
    if (!LOAD(python_found) || !python.is_finalizing()) return;
    int waits = 0;
    for (uint32_t i = 0; i < thread_count(); i++) {
        const Thread *other = thread_at(i);
        while (other && other != local.thread && LOAD(other->walking) && waits++ < MAX_WAITS)
            sys_sleep(MILLISECOND_NS, NULL, 0);
    }
}

/* A program that names a variable has its own copy, which is the one in use. */
static char *find_variable(const struct link_map *interpreter, const char *name) {
    char *copy = symbol_in(object_program(), name);
    return copy ? copy : symbol_in(interpreter, name);
}

/* Not so in a program that has Python linked into it. */
static bool is_interpreter_alone(const struct link_map *object) {
    static char path[PATH_MAX];
    module_path(object, memset(path, 0, sizeof path));
    const char *slash = strrchr(path, '/');
    return slash && (strncmp(slash, "/python", 7) == 0 || strncmp(slash, "/libpython", 10) == 0);
}

static void find_loop(const struct link_map *object) {
    const char *loop = symbol_in(object, "_PyEval_EvalFrameDefault");
    bool is_hidden = loop && !config.interpreter_frames && is_interpreter_alone(object);
    unwind_eval_frame = is_hidden ? (uintptr_t)loop + 1 : 0; /* as a return address is */
}

static void attach(const struct link_map *object, const char *version) {
    char *code_type = find_variable(object, "PyCode_Type");
    python.thread_state = symbol_in(object, "PyGILState_GetThisThreadState");
    python_frames.attached_state = symbol_in(object, "PyThreadState_GetUnchecked");
    if (!python_frames.attached_state)
        python_frames.attached_state = symbol_in(object, "_PyThreadState_UncheckedGet");
    python.is_finalizing = symbol_in(object, "Py_IsFinalizing");
    if (!python.is_finalizing) python.is_finalizing = symbol_in(object, "_Py_IsFinalizing");
    if (!code_type || !python.thread_state || !python_frames.attached_state ||
        !python.is_finalizing ||
        !python_layout_for(object, version, code_type, &python_frames.layout)) {
        char number[16], text[128];
        text_join(number, sizeof number, version, NULL);
        number[strcspn(number, " ")] = 0;
        text_join(text, sizeof text, "this build of Python ", number,
                  " is unknown to seep, so its lines and small objects are not recorded", NULL);
        trace_warn(NOTE_GAP, text);
        return;
    }
    python.code_type = code_type;
    python.runtime = find_variable(object, "_PyRuntime");
    find_loop(object);
    void (**dealloc)(void *) = (void *)(code_type + TYPE_DEALLOC + python_frames.layout.header);
    python.free_code = *dealloc;
    STORE(*dealloc, free_code_and_forget);
    STORE(python_found, true);
}

bool python_notice(const struct link_map *object) {
    const char *(*version)(void) = symbol_in(object, "Py_GetVersion");
    if (!version) return false;
    if (SWAP_IF(python.object, NULL, object)) {
        python_code = code_around(version);
        attach(object, version());
    }
    return python.object == object && LOAD(python_found);
}

void python_forget(const struct link_map *object) {
    if (object != python.object) return;
    STORE(python_found, false);
    python.running = false, python.import_code = NULL;
    unwind_eval_frame = 0;
    FETCH_ADD(python.epoch, 1);
    python_code = (CodeRange){0};
    memset(known_code, 0, sizeof known_code);
    STORE(python.object, NULL);
}

void python_remember(void) { python.remembered = symbol_first("Py_GetVersion"); }

void python_rejoin(void) {
    if (python.object && object_at((void *)python_code.start) != python.object)
        python_forget(python.object);
    python.running = false, python.importer = 0, python.import_code = NULL;
    FETCH_ADD(python.epoch, 1);
    const struct link_map *object = python.object ? python.object : object_at(python.remembered);
    if (!object || !python_notice(object)) return;
    find_loop(object);
    int (*is_initialized)(void) = symbol_in(object, "Py_IsInitialized");
    if (is_initialized && is_initialized() && SWAP_IF(python.running, false, true))
        python_upcall_running(object);
}

Role python_role(const uint8_t *index, uintptr_t address) {
    if (!unwind_eval_frame || !python_holds_code((void *)address)) return ROLE_PLAIN;
    uintptr_t start = cfi_function(index, address);
    if (start + 1 == unwind_eval_frame) return ROLE_EVAL;
    /* Code that starts with a frame already made is a function's cold part: perhaps the loop's. */
    return cfi_is_entry(index, start) ? ROLE_INTERPRETER : ROLE_PLAIN;
}

bool python_is_shutting_down(void) { return LOAD(python_found) && python.is_finalizing(); }

void python_describe(void) {
    if (!LOAD(python_found)) return;
    file_header->python = (TracePython){(uintptr_t)python.runtime, python_frames.layout.minor,
                                        python_frames.layout.free_threaded};
}
