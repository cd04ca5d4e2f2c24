/* A thread's last native stack, and the two ways to take the next one. */
#pragma once

#include "site/fibers.h"
#include "site/rules.h"
#include "trace/thread.h"
#include "trace_format.h"

typedef struct {
    uintptr_t sp, pc; /* sp as the callee left it, so pc is stored just below */
    uint64_t hash;    /* of this frame and all its callers */
    uint64_t word;    /* as the trace stores it */
    uintptr_t bp;
    /* 0 if no frame from here outward depends on bp; else where the callee saved it, or BP_LIVE. */
    uintptr_t bp_source;
} Frame;

typedef struct {
    uintptr_t sp, pc, bp, bp_source;
    uint64_t rule;
} FreshFrame;

typedef struct {
    int depth;
    int reusable;   /* `depth`, or 0 if the next walk may not splice onto these frames */
    int first_eval; /* the outermost frame of ROLE_EVAL; `depth` if there is none */
    uint32_t epoch;
    /* What is known to be readable of the stack in use: the thread's own, or else `fiber`. */
    uintptr_t stack_low, stack_size;
    const Fiber *fiber_place;
    Fiber fiber;
    /* That part of the thread's own stack, and how far down it may reach. */
    uintptr_t own_low, own_top, own_floor;
    Frame frames[TRACE_MAX_DEPTH + 1]; /* outermost first */
    FreshFrame fresh[TRACE_MAX_DEPTH]; /* innermost first */
} Unwinder;

enum { BP_LIVE = 1, FRAME_LEFT_OUT = 0 };

INLINE bool on_known_stack(const Unwinder *unwinder, uintptr_t address) {
    return address - unwinder->stack_low < unwinder->stack_size;
}

/* Call before anything reads the stack. */
INLINE void unwind_check_fiber(Unwinder *unwinder) {
    if (UNLIKELY(unwinder->fiber_place) && LOAD(*unwinder->fiber_place) != unwinder->fiber)
        unwinder->stack_size = 0;
}

INLINE uint64_t rotated(uint64_t value, int bits) { return value << bits | value >> (64 - bits); }

INLINE uint64_t stack_hash(uint64_t callers, uint64_t word) {
    uint64_t mixed = (callers ^ word) * TRACE_MIXER;
    return mixed ^ mixed >> 31;
}

/* The address that stands for every frame of ROLE_EVAL, wherever in the loop it is. 0 if the
 * interpreter's frames are to be recorded as they are. */
extern uintptr_t unwind_eval_frame;

/* Gives frames[index] its word and its hash, from its callers' `hash`. Returns the new hash. */
INLINE uint64_t frame_name(Unwinder *unwinder, int index, uint64_t hash, Rule rule, uintptr_t pc) {
    Frame *frame = &unwinder->frames[index];
    if (rule.role == ROLE_INTERPRETER && unwinder->first_eval < index) {
        frame->word = FRAME_LEFT_OUT;
        return frame->hash = hash;
    }
    if (unwinder->first_eval >= index) unwinder->first_eval = index + (rule.role != ROLE_EVAL);
    if (rule.role == ROLE_EVAL) pc = unwind_eval_frame;
    frame->word = (uint64_t)rule.module << 48 | (pc & FRAME_ADDRESS_MASK);
    return frame->hash = stack_hash(hash, frame->word);
}

/* For a new thread. */
void unwind_reset(Unwinder *unwinder);

/* Both fill `frames` and `depth`, starting at the caller of the function whose frame is given. */
void unwind_fast(Unwinder *unwinder, void *const *frame);
void unwind_portable(Thread *thread, void *const *frame);

/* Whether unwind_portable is in use. */
extern bool unwind_with_libunwind;
/* Loads libunwind if it was asked for. Call outside any hook. */
void unwind_load_portable(void);
