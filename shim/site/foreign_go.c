/* Go calls C on another stack, so unwinding ends at runtime.asmcgocall. That has left the goroutine
 * above its stack pointer, and the frame pointer still leads into the goroutine's own stack, which
 * cannot move until the call returns or calls back. */
#include "site/foreign.h"

#include "base/symbols.h"
#include "site/modules.h"
#include "site/rules.h"

enum { MOST_FRAMES = 64, LARGEST_STACK = 1 << 30 };

/* How a goroutine's record begins. */
typedef struct {
    uintptr_t low, high;
} GoStack;

static bool notice(const struct link_map *object, bool *is_readable) {
    if (!symbol_in(object, "_cgo_topofstack")) return false;
#ifdef __x86_64__
    *is_readable = !unwind_with_libunwind;
#else
    (void)is_readable;
#endif
    return true;
}

/* All 0 unless `frame` is such a call's. Releases differ in how much room they leave below. */
static GoStack stack_behind(const Frame *frame) {
    static const int places[] = {8, 48};
    if (!frame->sp || rule_for(frame->pc).step != STEP_GUESS) return (GoStack){0};
    for (size_t i = 0; i < COUNT(places) && sys_readable(frame->sp + places[i]); i++) {
        const GoStack *stack = *(const GoStack **)(frame->sp + places[i]);
        if ((uintptr_t)stack % 8 == 0 && sys_readable((uintptr_t)stack) &&
            sys_readable((uintptr_t)&stack->high) && stack->high - stack->low <= LARGEST_STACK &&
            frame->bp - stack->low < stack->high - stack->low)
            return *stack;
    }
    return (GoStack){0};
}

static void describe(Thread *thread, const Unwinder *unwinder, ForeignStack *stack) {
    (void)thread;
    GoStack own = stack_behind(unwinder->frames);
    uint64_t words[MOST_FRAMES];
    int count = 0;
    for (uintptr_t bp = unwinder->frames->bp, page = 0;
         count < MOST_FRAMES && bp && bp % 8 == 0 && bp >= own.low && bp + 16 <= own.high;) {
        uintptr_t last = (bp + 8) & -sys_page_size();
        if (last != page && !(sys_readable(bp) && sys_readable(page = last))) break;
        const uintptr_t *saved = (uintptr_t *)bp;
        uint64_t module = object_at((void *)saved[1]) ? rule_for(saved[1]).module : 0;
        if (!module) break;
        words[count++] = module << 48 | (saved[1] & FRAME_ADDRESS_MASK);
        bp = saved[0] > bp ? saved[0] : 0;
    }
    if (!count) return;
    while (count--) foreign_add_native(stack, words[count]);
    for (int i = 0; i < unwinder->depth; i++) foreign_add_native(stack, unwinder->frames[i].word);
}

const ForeignRuntime foreign_go = {MODULE_GO, notice, describe};
