#include "site/site.h"

#include "site/intern.h"
#include "trace/domain_names.h"
#include "trace/trace.h"

#include <errno.h>

/* The most guesses in a row without a check. It rises by one for every so many checks. */
enum { FIRST_UNCHECKED = 64, MOST_UNCHECKED = 1024, CHECKS_PER_RISE = 8 };

static uint64_t *defined_slot(Thread *thread, uint64_t hash) {
    Stacks *stacks = stacks_of(thread);
    return &stacks->defined[hash % COUNT(stacks->defined)];
}

/* Stacks form a prefix tree. Returns how many frames, from the outermost, the thread remembers
 * defining, and the ID of the last. A forgotten frame is defined again, which costs less than
 * searching a large table for it. */
static int frames_defined(Thread *thread, const Frame *frames, int depth, uint32_t *id) {
    for (; depth; depth--) {
        uint64_t entry = *defined_slot(thread, frames[depth - 1].hash);
        *id = entry % TRACE_MAX_IDS;
        if ((entry ^ frames[depth - 1].hash) < TRACE_MAX_IDS) return depth;
    }
    return *id = 0;
}

/* Returns the innermost frame's ID: 0 for an empty stack, or past the limit. */
static uint32_t define_frames(Thread *thread, const Frame *frames, int depth, uint32_t caller) {
    uint32_t count = 0;
    for (int i = 0; i < depth; i++) count += frames[i].word != FRAME_LEFT_OUT;
    uint32_t id = count ? intern_new_ids(count) : 0;
    if (!id) return count ? 0 : caller;
    Note note = note_begin(thread, NOTE_FRAMES, count * sizeof frames->word);
    note_number(&note, id);
    note_number(&note, caller ? id - caller : 0);
    note_number(&note, count);
    for (const Frame *frame = frames; frame < frames + depth; frame++) {
        if (frame->word == FRAME_LEFT_OUT) continue;
        note_raw(&note, &frame->word, sizeof frame->word);
        *defined_slot(thread, frame->hash) = intern_entry(frame->hash, id++);
    }
    note_publish(&note);
    return id - 1;
}

static uint32_t define_stack(Thread *thread, const Frame *frames, int depth) {
    uint32_t caller;
    int known = frames_defined(thread, frames, depth, &caller);
    return define_frames(thread, frames + known, depth - known, caller);
}

static uint32_t define_python_frames(Thread *thread) {
    PythonStack *stack = &stacks_of(thread)->python;
    uint32_t caller;
    int known = frames_defined(thread, stack->frames, stack->depth, &caller);
    for (int i = known; i < stack->depth; i++)
        stack->frames[i].word = python_frame_word(thread, &stack->seen[i]);
    return define_frames(thread, stack->frames + known, stack->depth - known, caller);
}

uint32_t site_waiting_frames(Thread *thread, uint64_t python) {
    Recall *recall = &stacks_of(thread)->recall;
    uint64_t key = stack_hash(python, FRAME_WAITING), entry = *recall_entry(recall, key);
    if ((entry ^ key) < TRACE_MAX_IDS) return entry % TRACE_MAX_IDS;
    Frame mark = {.word = FRAME_WAITING,
                  .hash = stack_hash(python_walk(thread, python), FRAME_WAITING)};
    uint32_t id = intern_find(mark.hash), frames = id ? 0 : define_python_frames(thread);
    if (frames && (id = define_frames(thread, &mark, 1, frames))) intern_add(mark.hash, id);
    recall_add(recall, key, id);
    return id;
}

static uint32_t write_site(Thread *thread, uint32_t id, uint32_t origin, uint64_t hash,
                           uint32_t native, uint32_t python) {
    const char *domain = domain_name((uint8_t)origin);

    Note note = note_begin(thread, NOTE_SITE, TRACE_MAX_LABEL);
    note_number(&note, id);
    note_number(&note, (ring_stamp(thread) - file_header->start_ticks) >> TRACE_BIRTH_SHIFT);
    note_number(&note, origin);
    note_number(&note, native ? id - native : 0);
    note_number(&note, python);
    note_bytes(&note, domain, strlen(domain));
    note_publish(&note);
    intern_add(hash, id);
    return id;
}

/* `script` is the ID of the innermost frame of a script, or 0. */
static uint32_t site_define_in(Thread *thread, uint32_t origin, uint64_t hash, const Frame *frames,
                               int depth, uint32_t script) {
    /* A loop that begins here may be brief. */
    thread->pace.since_new_site = 0;
    pace_hasten(&thread->pace, 2);
    uint32_t native = define_stack(thread, frames, depth), id = native ? intern_new_ids(1) : 0;
    if (id) return write_site(thread, id, origin, hash, native, script);

    STORE(file_header->past_limit, 1);
    hash = stack_hash(0, site_rest(origin, 0));
    id = intern_find(hash);
    return id ? id : write_site(thread, intern_spare_id(), origin, hash, 0, 0);
}

static uint32_t site_define(Thread *thread, uint32_t origin, uint64_t hash, const Frame *frames,
                            int depth) {
    return site_define_in(thread, origin, hash, frames, depth,
                          define_python_frames(thread) ?: stacks_of(thread)->waiting_frames);
}

INLINE void unwind(Thread *thread, void *frame) {
    if (UNLIKELY(unwind_with_libunwind))
        unwind_portable(thread, frame);
    else
        unwind_fast(&stacks_of(thread)->unwinder, frame);
}

SLOW_PATH uint32_t site_foreign(Thread *thread, uint32_t origin, void *frame) {
    Unwinder *unwinder = &stacks_of(thread)->unwinder;
    ForeignStack *stack = &stacks_of(thread)->foreign;
    unwind_check_fiber(unwinder);
    unwind(thread, frame);
    int saved = errno;
    foreign_describe(thread, unwinder, stack);
    errno = saved;
    const Frame *native = stack->native_depth ? stack->native : unwinder->frames;
    int depth = stack->native_depth ?: unwinder->depth;
    uint64_t script = stack->script_depth ? stack->script[stack->script_depth - 1].hash : 0,
             hash = stack_hash(native[depth - 1].hash, site_rest(origin, script));
    return intern_find(hash)
               ?: site_define_in(thread, origin, hash, native, depth,
                                 define_stack(thread, stack->script, stack->script_depth));
}

/* For the stack that was just unwound. */
static uint32_t site_for(Thread *thread, uint32_t origin, uint64_t hash) {
    const Unwinder *stack = &stacks_of(thread)->unwinder;
    uint32_t site = intern_find(hash);
    return site ? site : site_define(thread, origin, hash, stack->frames, stack->depth);
}

/* Unwinds, and returns the hash of the site. */
INLINE uint64_t site_hash(Thread *thread, uint32_t origin, void *frame, uint64_t *python) {
    Unwinder *unwinder = &stacks_of(thread)->unwinder;
    unwind(thread, frame);
    /* This stack may be the first to run through the interpreter. */
    if (!*python && LOAD(python_found)) *python = python_key(thread);
    if (!*python && python_is_shutting_down()) python_upcall_ending();
    uint64_t walked =
        python_walk(thread, *python) ?: stacks_of(thread)->waiting_frames * TRACE_MIXER;
    return stack_hash(unwinder->frames[unwinder->depth - 1].hash, site_rest(origin, walked));
}

SLOW_PATH uint32_t site_find_slow(Thread *thread, uint32_t origin, void *frame, uint32_t key,
                                  uint64_t python, uint64_t recalled) {
    Recall *recall = &stacks_of(thread)->recall;
    uint64_t neighbour = *recall_entry(recall, recalled ^ 1);
    if (recalled && (neighbour ^ recalled) < TRACE_MAX_IDS) return neighbour % TRACE_MAX_IDS;

    uint64_t hash = site_hash(thread, origin, frame, &python);
    intern_prefetch(hash);
    const Shape *shape = recall_shape(recall, key);
    bool has_shape = recall_learn(recall, key, &stacks_of(thread)->unwinder, frame);
    recalled = has_shape ? shape_hash(shape, frame, site_rest(origin, python)) : 0;

    uint32_t site = site_for(thread, origin, hash);
    if (has_shape) recall_add(recall, recalled, site);
    return site;
}

SLOW_PATH uint32_t site_guess_slow(Thread *thread, uint32_t origin, void *frame, uint64_t python,
                                   uint32_t guess) {
    if (guess == GUESS_NEVER || !python || !unwind_eval_frame || unwind_with_libunwind)
        return site_recalled(thread, origin, frame, python);
    Stacks *stacks = stacks_of(thread);
    /* At random, so that the checks do not keep step with a loop. */
    if (guess) {
        uint32_t most = FIRST_UNCHECKED + stacks->checks / CHECKS_PER_RISE;
        stacks->checks += most < MOST_UNCHECKED;
        stacks->guesses_left = (thread->last_ticks * TRACE_MIXER >> 32) % most;
    }
    uint64_t hash = site_hash(thread, origin, frame, &python);
    uint32_t site = site_for(thread, origin, hash);
    guess_learn(&stacks->unwinder, guess_place(python, origin, frame), frame, site);
    return site;
}

/* Which of the interpreter's functions called is of no interest, so the first stands for all. */
static SLOW_PATH uint32_t import_site_slow(Thread *thread, uint32_t origin, uintptr_t caller,
                                           bool is_interpreter, uint64_t python) {
    uint64_t stack = site_rest(origin, python_walk(thread, python));
    struct dl_find_object found;
    uint64_t module = object_around((void *)(caller - 1), &found) ? module_number(&found) : 0;
    Frame frames[] = {{.word = FRAME_CUT}, {.word = module << 48 | (caller & FRAME_ADDRESS_MASK)}};
    frames[0].hash = stack_hash(0, FRAME_CUT);
    frames[1].hash = stack_hash(is_interpreter ? 0 : frames[0].hash, frames[1].word);
    uint64_t hash = stack_hash(is_interpreter ? IN_IMPORT : frames[1].hash, stack);
    uint32_t site = intern_find(hash);
    return site ? site
                : site_define(thread, origin, hash, frames + is_interpreter, 2 - is_interpreter);
}

uint32_t site_in_import(Thread *thread, uint32_t origin, void *frame, uint64_t python) {
    uintptr_t caller = code_address(((uintptr_t *)frame)[1]);
    bool is_interpreter = python_holds_code((void *)caller);
    uint64_t hash = stack_hash(site_rest(origin, python) + LOAD(modules_epoch),
                               is_interpreter ? 0 : caller * TRACE_MIXER);
    Recall *recall = &stacks_of(thread)->recall;
    uint64_t entry = *recall_entry(recall, hash);
    if (LIKELY((entry ^ hash) < TRACE_MAX_IDS)) return entry % TRACE_MAX_IDS;
    uint32_t site = import_site_slow(thread, origin, caller, is_interpreter, python);
    recall_add(recall, hash, site);
    return site;
}
