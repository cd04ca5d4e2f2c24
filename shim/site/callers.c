#include "site/callers.h"

#include "base/loaded.h"
#include "site/cfi.h"

enum { PAGE = 4096 };

Callers callers_of(void *const *frame) {
    return (Callers){(uintptr_t)(frame + 2), (uintptr_t)frame[1], (uintptr_t)frame[0]};
}

/* 0 where there is no such word. */
static uintptr_t word_at(Callers *callers, uintptr_t address) {
    uintptr_t page = address & -(uintptr_t)PAGE;
    if (!page || address % 8 || (page != callers->readable_page && !sys_readable(address)))
        return 0;
    callers->readable_page = page;
    return *(uintptr_t *)address;
}

static void step(Callers *callers, Rule rule) {
    if (rule.step == STEP_GUESS) rule = (Rule){.step = STEP_BP, .offset = 16, .saved_bp = 2};
    uintptr_t sp = (rule.step == STEP_SP ? callers->sp : callers->bp) + rule.offset;
    if (rule.step == STEP_REALIGNED) {
        sp = word_at(callers, sp);
        callers->bp = word_at(callers, callers->bp);
    } else if (rule.saved_bp) {
        callers->bp = word_at(callers, sp - 8UL * rule.saved_bp);
    }
    bool goes_on = rule.step != STEP_END && rule.step != STEP_SIGNAL && sp > callers->sp;
    callers->pc = goes_on ? word_at(callers, sp - 8) : 0;
    callers->sp = sp;
}

const struct link_map *callers_next(Callers *callers) {
    struct dl_find_object found;
    uintptr_t call = code_address(callers->pc) - 1;
    if (!callers->pc || !object_around((void *)call, &found)) return NULL;
    step(callers, cfi_rule(found.dlfo_eh_frame, call));
    return found.dlfo_link_map;
}
