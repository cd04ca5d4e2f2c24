/* How to step from a return address to its caller, cached for the whole process without a lock. */
#pragma once

#include "base/sys.h"

typedef enum {
    STEP_SP = 1,    /* the caller's stack pointer is ours plus `offset` */
    STEP_BP,        /* ... is the frame pointer plus `offset` */
    STEP_REALIGNED, /* ... is stored at the frame pointer plus `offset` */
    STEP_SIGNAL,    /* a ucontext_t is on the stack */
    STEP_GUESS,     /* no unwind data: try the frame pointer */
    STEP_END,
} Step;

/* Most stacks of a Python program differ only in the interpreter's own C frames, which reports
 * hide. Leaving those out spares most of the sites. */
typedef enum {
    ROLE_PLAIN,
    ROLE_EVAL,        /* the interpreter's loop, which stands for Python frames */
    ROLE_INTERPRETER, /* left out wherever ROLE_EVAL is among its callers */
} Role;

typedef union {
    struct {
        int32_t offset;
        uint16_t module;
        uint8_t saved_bp; /* words below the caller's stack pointer; 0 if the register is kept */
        uint8_t step : 6, role : 2;
    };
    uint64_t bits;
} Rule;

/* `check` is the address XOR the rule, so that an entry torn by two writers matches nothing. */
typedef struct {
    uint64_t check, rule;
} RuleEntry;

enum { RULE_SLOTS = 1 << 15 };
extern RuleEntry rule_cache[RULE_SLOTS];

Rule rule_for_slow(uintptr_t return_address);
void rules_forget_module(unsigned module);

/* A return address as it is on the stack may have a signature in its high bits. */
INLINE uintptr_t code_address(uintptr_t stored) {
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = stored;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, which older processors ignore */
    stored = link;
#endif
    return stored;
}

INLINE size_t rule_slot(uintptr_t address) { return (address ^ address >> 15) % RULE_SLOTS; }

INLINE bool rule_cached(size_t slot, uintptr_t address, Rule *rule) {
    rule->bits = __atomic_load_n(&rule_cache[slot].rule, __ATOMIC_RELAXED);
    return (__atomic_load_n(&rule_cache[slot].check, __ATOMIC_RELAXED) ^ rule->bits) == address;
}

/* `return_address` is not 0. */
INLINE Rule rule_for(uintptr_t return_address) {
    Rule rule;
    return LIKELY(rule_cached(rule_slot(return_address), return_address, &rule))
               ? rule
               : rule_for_slow(return_address);
}
