/* The built-in unwinder. It steps with cached rules, and stops at the first frame from which the
 * thread's last stack is still intact. It reads no address without knowing that it can. */
#include "site/unwind.h"

#include "site/modules.h"
#include "site/rules.h"

#include <pthread.h>
#include <sys/resource.h>
#include <ucontext.h>

extern void *__libc_stack_end;

enum {
    PAGE = 4096,
    MAX_THREAD_STACK = 1 << 28,
    MAX_GUESSED_FRAME = 1 << 20,
    LIKELY_FRAME = 8 << 10
};

uintptr_t unwind_eval_frame;

void unwind_reset(Unwinder *unwinder) {
    unwinder->reusable = 0;
    unwinder->stack_size = unwinder->own_top = 0;
}

typedef struct {
    uintptr_t sp, pc, bp, bp_source;
    uintptr_t readable_page; /* the last page probed outside the known stack */
    bool guessed, reusable;
} Walk;

/* Extends the known part of the thread's stack down to `sp`, unless that is on another stack.
 * pthread_getattr_np would say at once, but it allocates and locks. */
static void learn_own_stack(Unwinder *unwinder, uintptr_t sp) {
    if (!unwinder->own_top) {
        struct rlimit limit = {0};
        sys(prlimit64, 0, RLIMIT_STACK, 0, &limit);
        size_t reach = limit.rlim_cur < MAX_THREAD_STACK ? limit.rlim_cur : MAX_THREAD_STACK;
        bool is_main = (uintptr_t)__libc_stack_end - sp < reach;
        /* glibc keeps a thread's descriptor at the top of its stack. */
        unwinder->own_top = is_main ? (uintptr_t)__libc_stack_end : pthread_self();
        unwinder->own_low = unwinder->own_top;
        unwinder->own_floor = unwinder->own_top - (is_main ? reach : MAX_THREAD_STACK);
    }
    uintptr_t low = unwinder->own_low;
    while (sp >= unwinder->own_floor && sp < low) {
        uintptr_t page = (low - 1) & -(uintptr_t)PAGE;
        if (sys_readable(page))
            low = page;
        else
            unwinder->own_floor = low;
    }
    /* Pages down to a guard, without reaching sp, may be another mapping's. */
    if (sp >= low) unwinder->own_low = low;
}

static SLOW_PATH void enter_stack(Unwinder *unwinder, uintptr_t sp) {
    bool was_fiber = unwinder->fiber_place;
    unwinder->fiber_place = fibers_find(sp, &unwinder->fiber);
    if (was_fiber || unwinder->fiber_place) unwinder->reusable = 0;
    if (unwinder->fiber_place) {
        unwinder->stack_low = fiber_start(unwinder->fiber);
        unwinder->stack_size = fiber_size(unwinder->fiber);
    } else {
        learn_own_stack(unwinder, sp);
        unwinder->stack_low = unwinder->own_low;
        unwinder->stack_size = unwinder->own_top - unwinder->own_low;
    }
}

static SLOW_PATH bool probe(Walk *walk, uintptr_t address) {
    /* A guess may have led into memory that is gone by the next walk. */
    if (walk->guessed) walk->reusable = false;
    uintptr_t page = address & -(uintptr_t)PAGE;
    if (address % 8 || (page != walk->readable_page && !sys_readable(address))) return false;
    walk->readable_page = page;
    return true;
}

INLINE bool read_word(const Unwinder *unwinder, Walk *walk, uintptr_t address, uintptr_t *value) {
    if (!on_known_stack(unwinder, address) && !probe(walk, address)) return false;
    *value = *(uintptr_t *)address;
    return true;
}

#ifdef __x86_64__
static bool step_out_of_signal(const Unwinder *unwinder, Walk *walk) {
    const greg_t *saved = ((ucontext_t *)walk->sp)->uc_mcontext.gregs;
    walk->reusable = false;
    if (!read_word(unwinder, walk, (uintptr_t)&saved[REG_RIP], &walk->pc)) return false;
    walk->pc++; /* exact, where every other frame's is one past the call */
    return read_word(unwinder, walk, (uintptr_t)&saved[REG_RBP], &walk->bp) &&
           read_word(unwinder, walk, (uintptr_t)&saved[REG_RSP], &walk->sp);
}
#endif

/* Every step but a plain one within the known stack. */
static SLOW_PATH bool step_slow(Unwinder *unwinder, Walk *walk, Rule rule) {
    uintptr_t caller_sp = (rule.step == STEP_SP ? walk->sp : walk->bp) + rule.offset;
    uintptr_t bp_source = rule.saved_bp ? caller_sp - 8UL * rule.saved_bp : BP_LIVE;
    if (rule.step == STEP_END) return false;
#ifdef __x86_64__
    if (rule.step == STEP_SIGNAL) return step_out_of_signal(unwinder, walk);
#endif
    if (rule.step == STEP_REALIGNED) {
        if (!read_word(unwinder, walk, caller_sp, &caller_sp)) return false;
        walk->reusable = false; /* it has read a slot that no Frame remembers */
        bp_source = walk->bp;
    } else if (rule.step == STEP_GUESS) {
        if (walk->bp - walk->sp > MAX_GUESSED_FRAME || walk->bp % 8) return false;
        /* So far up may be a neighbouring stack, which can go away unseen: trust nothing more. */
        if (walk->bp - walk->sp > LIKELY_FRAME) unwinder->stack_size = 0;
        walk->guessed = true;
        bp_source = walk->bp;
        caller_sp = walk->bp + 16;
    }
    if (caller_sp <= walk->sp || !read_word(unwinder, walk, caller_sp - 8, &walk->pc)) return false;
    walk->sp = caller_sp;
    walk->bp_source = bp_source;
    if (rule.step == STEP_GUESS &&
        (on_known_stack(unwinder, walk->pc) || !sys_readable(code_address(walk->pc))))
        return false; /* data, not a return address */
    return bp_source == BP_LIVE || read_word(unwinder, walk, bp_source, &walk->bp);
}

/* Returns the index of the innermost caller of frames[index] that has changed, or -1. Checks from
 * the inside out, so that it reads only what a full walk would read. */
INLINE int first_changed(const Frame *frames, int index) {
    while (index--) {
        const Frame *frame = &frames[index];
        if (*(uintptr_t *)(frame->sp - 8) != frame->pc ||
            (frame->bp_source > BP_LIVE && *(uintptr_t *)frame->bp_source != frame->bp))
            break;
    }
    return index;
}

/* Puts the fresh frames, outermost first, after the `kept` ones. */
INLINE void append_fresh(Unwinder *unwinder, int kept, int fresh) {
    Frame *frame = &unwinder->frames[kept];
    uint64_t hash = kept ? frame[-1].hash : 0;
    bool needs_bp = kept && frame[-1].bp_source == BP_LIVE;
    unwinder->depth = kept + fresh;
    for (const FreshFrame *from = &unwinder->fresh[fresh]; from-- > unwinder->fresh; frame++) {
        Rule rule = {.bits = from->rule};
        hash = frame_name(unwinder, kept++, hash, rule, code_address(from->pc));
        needs_bp |= rule.step != STEP_SP && rule.step != STEP_END;
        frame->sp = from->sp, frame->pc = from->pc, frame->bp = from->bp;
        frame->bp_source = needs_bp ? from->bp_source : 0;
        needs_bp &= from->bp_source == BP_LIVE;
    }
}

void unwind_fast(Unwinder *unwinder, void *const *frame) {
    uintptr_t sp = (uintptr_t)(frame + 2), pc = (uintptr_t)frame[1], bp = (uintptr_t)frame[0];
    uintptr_t bp_source = BP_LIVE;
    if (UNLIKELY(!on_known_stack(unwinder, sp))) enter_stack(unwinder, sp);
    uint32_t epoch = LOAD(modules_epoch);
    Frame *frames = unwinder->frames;
    int kept = unwinder->epoch == epoch ? unwinder->reusable : 0, fresh = 0;
    unwinder->epoch = epoch;
    Walk walk = {.reusable = true};

    for (;;) {
        while (kept && frames[kept - 1].sp < sp) kept--;
        Frame *last = &frames[kept] - 1;
        if (kept && last->sp == sp && last->pc == pc && (!last->bp_source || last->bp == bp) &&
            kept + fresh <= TRACE_MAX_DEPTH) {
            int changed = first_changed(frames, kept - 1);
            if (changed < 0) {
                if (last->bp_source) last->bp_source = bp_source;
                break;
            }
            kept = changed + 1;
        }
        if (UNLIKELY(fresh == TRACE_MAX_DEPTH)) {
            frames[0] = (Frame){.hash = stack_hash(0, FRAME_CUT), .word = FRAME_CUT};
            kept = unwinder->first_eval = 1;
            walk.reusable = false;
            break;
        }
        Rule rule = rule_for(code_address(pc));
        unwinder->fresh[fresh++] = (FreshFrame){sp, pc, bp, bp_source, rule.bits};

        uintptr_t caller_sp = (rule.step == STEP_SP ? sp : bp) + rule.offset;
        uintptr_t saved_bp = caller_sp - 8UL * rule.saved_bp;
        if (LIKELY(rule.step <= STEP_BP && caller_sp > sp && on_known_stack(unwinder, caller_sp) &&
                   on_known_stack(unwinder, saved_bp - 8))) {
            uintptr_t stored = *(uintptr_t *)saved_bp;
            bp = rule.saved_bp ? stored : bp;
            bp_source = rule.saved_bp ? saved_bp : BP_LIVE;
            sp = caller_sp;
            pc = *(uintptr_t *)(sp - 8);
        } else {
            walk.sp = sp, walk.bp = bp;
            pc = step_slow(unwinder, &walk, rule) ? walk.pc : 0;
            sp = walk.sp, bp = walk.bp, bp_source = walk.bp_source;
            if (!walk.reusable) kept = 0;
        }
        if (UNLIKELY(code_address(pc) < PAGE)) {
            kept = 0;
            break;
        }
    }
    append_fresh(unwinder, kept, fresh);
    unwinder->reusable = walk.reusable ? unwinder->depth : 0;
}
