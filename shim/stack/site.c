#include "stack/site.h"

#include "record/domains.h"
#include "record/file.h"
#include "record/ring.h"

/* Stacks form a prefix tree. Defines the frames that the tree lacks, and returns the innermost's
 * ID: 0 for an empty stack, or past the limit. */
static uint32_t define_frames(Thread *thread, const Frame *frames, int depth) {
    int known = depth;
    uint32_t caller = 0;
    while (known && !(caller = intern_find(frames[known - 1].hash))) known--;
    if (known == depth) return caller;
    uint32_t count = depth - known, first = intern_new_ids(count);
    if (!first) return 0;
    Note note = note_begin(thread, NOTE_FRAMES, count * sizeof frames->word);
    note_number(&note, first);
    note_number(&note, caller);
    note_number(&note, count);
    for (int i = known; i < depth; i++) note_raw(&note, &frames[i].word, sizeof frames->word);
    note_publish(&note);
    for (uint32_t i = 0; i < count; i++) intern_add(frames[known + i].hash, first + i);
    return first + count - 1;
}

static uint32_t define_python_frames(Thread *thread) {
    PythonStack *stack = &thread->python;
    uint64_t hash = 0;
    for (int i = 0; i < stack->depth; i++) {
        uint64_t word = python_frame_word(thread, &stack->seen[stack->depth - 1 - i]);
        hash = stack_hash(hash, word);
        stack->frames[i] = (Frame){.hash = hash, .word = word};
    }
    return define_frames(thread, stack->frames, stack->depth);
}

static uint32_t write_site(Thread *thread, uint32_t id, uint32_t origin, uint64_t hash,
                           uint32_t native, uint32_t python) {
    const char *domain = domain_name((uint8_t)origin);
    Note note = note_begin(thread, NOTE_SITE, TRACE_MAX_LABEL);
    note_number(&note, id);
    note_number(&note, ring_stamp(thread) - file_header->start_ticks);
    note_number(&note, origin);
    note_number(&note, native);
    note_number(&note, python);
    note_bytes(&note, domain, strlen(domain));
    note_publish(&note);
    intern_add(hash, id);
    return id;
}

SLOW_PATH uint32_t site_define(Thread *thread, uint32_t origin, uint64_t hash) {
    uint32_t native = define_frames(thread, thread->unwinder.frames, thread->unwinder.depth);
    uint32_t python = define_python_frames(thread), id = native ? intern_new_ids(1) : 0;
    if (id) return write_site(thread, id, origin, hash, native, python);

    STORE(file_header->past_limit, 1);
    hash = stack_hash(0, (uint64_t)origin << 32 | 2);
    id = intern_find(hash);
    return id ? id : write_site(thread, intern_spare_id(), origin, hash, 0, 0);
}
