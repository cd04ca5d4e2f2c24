/* Ruby, through the functions that it offers to profilers. Those crash on a thread that has no
 * context of Ruby's, as while one starts or ends. So they are called only where the native stack
 * runs through the VM's loop. That has no symbol, and is learnt from the program's own stack. */
#include "site/foreign.h"

#include "base/symbols.h"
#include "site/cfi.h"
#include "site/modules.h"
#include "trace/file.h"
#include "trace/ring.h"

#include <string.h>

enum { OLDEST = 207, NEWEST = 400 }; /* its major version in hundreds, and its minor one */
enum { MOST_FRAMES = 64, LONGEST_TEXT = 1024 };

typedef uintptr_t Value;

static struct {
    int (*rb_profile_frames)(int first, int most, Value *frames, int *lines);
    Value (*rb_profile_frame_label)(Value frame), (*rb_profile_frame_path)(Value frame);
    Value (*rb_profile_frame_absolute_path)(Value frame);
    const char *(*rb_string_value_ptr)(Value *string);
    int (*ruby_thread_has_gvl_p)(void), (*rb_during_gc)(void);
    size_t (*rb_gc_count)(void), collections;
    void *ruby_run_node;
    CodeRange code;
    const uint8_t *unwind_index;
    uint64_t running; /* the frame of ruby_run_node while the script runs, and not while it ends */
    uintptr_t loop;   /* where the function starts that was last seen two frames inside that */
} ruby;

static bool notice(const struct link_map *object, bool *is_readable) {
    const int *version = symbol_in(object, "ruby_api_version");
    struct dl_find_object found;
    if (!version || !symbol_in(object, "ruby_run_node") || !object_around(object->l_ld, &found))
        return false;
#define FIND(name) (ruby.name = symbol_in(object, #name))
    int number = 100 * version[0] + version[1];
    *is_readable = number >= OLDEST && number <= NEWEST && FIND(rb_profile_frames) &&
                   FIND(rb_profile_frame_label) && FIND(rb_profile_frame_path) &&
                   FIND(rb_profile_frame_absolute_path) && FIND(rb_string_value_ptr) &&
                   FIND(ruby_thread_has_gvl_p) && FIND(rb_during_gc) && FIND(rb_gc_count) &&
                   FIND(ruby_run_node);
    ruby.code = code_around(object->l_ld), ruby.unwind_index = found.dlfo_eh_frame;
    ruby.running = ruby.loop = 0;
    if (!*is_readable) foreign_warn("Ruby");
    return true;
}

/* 0 for a frame that is not Ruby's. */
static uintptr_t function_at(const Unwinder *unwinder, int index) {
    uintptr_t call = (unwinder->frames[index].word & FRAME_ADDRESS_MASK) - 1;
    return code_holds(&ruby.code, (void *)call) ? cfi_function(ruby.unwind_index, call) : 0;
}

static bool runs_in_the_loop(const Unwinder *unwinder) {
    for (int i = 0; i < unwinder->depth; i++) {
        uintptr_t function = function_at(unwinder, i);
        if (!function) continue;
        if (function == LOAD(ruby.loop)) return true;
        uint64_t word = unwinder->frames[i].word & FRAME_ADDRESS_MASK; /* the same in a fork */
        if (function != (uintptr_t)ruby.ruby_run_node) continue;
        SWAP_IF(ruby.running, 0, word);
        if (word != LOAD(ruby.running)) return false;
        if (i + 2 < unwinder->depth && function_at(unwinder, i + 2) != LOAD(ruby.loop))
            STORE(ruby.loop, function_at(unwinder, i + 2));
        return true;
    }
    return false;
}

/* Without characters for nil. Labels and paths are frozen strings, so no object is made. */
static ForeignText text_of(Value string) {
    enum { FIRST_ADDRESS = 4096 };
    if (string % 8 || string < FIRST_ADDRESS) return (ForeignText){0};
    const char *characters = ruby.rb_string_value_ptr(&string);
    return (ForeignText){characters, strnlen(characters, LONGEST_TEXT)};
}

/* Until one has run, garbage looks like a leak. */
static void note_collection(Thread *thread) {
    size_t count = ruby.rb_gc_count();
    if (count == LOAD(ruby.collections)) return;
    STORE(ruby.collections, count);
    Note note = note_begin(thread, NOTE_COLLECTED, 0);
    note_number(&note, ring_stamp(thread) - file_header->start_ticks);
    note_publish(&note);
}

static void describe(Thread *thread, const Unwinder *unwinder, ForeignStack *stack) {
    if (!runs_in_the_loop(unwinder) || !ruby.ruby_thread_has_gvl_p() || ruby.rb_during_gc()) return;
    note_collection(thread);
    Value frames[MOST_FRAMES];
    int lines[MOST_FRAMES];
    /* A method that is written in C has no line. */
    for (int i = ruby.rb_profile_frames(0, MOST_FRAMES, frames, lines); i-- > 0;) {
        if (lines[i] <= 0) continue;
        ForeignText file = text_of(ruby.rb_profile_frame_path(frames[i])),
                    name = text_of(ruby.rb_profile_frame_label(frames[i]));
        if (!file.characters || !name.characters) continue;
        /* The main script's path is as it was typed. Code from a string has no other. */
        ForeignText whole = *(const char *)file.characters == '/'
                                ? file
                                : text_of(ruby.rb_profile_frame_absolute_path(frames[i]));
        foreign_add_script(stack, foreign_function(thread, name, whole.characters ? whole : file),
                           lines[i]);
    }
}

const ForeignRuntime foreign_ruby = {MODULE_RUBY, notice, describe};
