#include "site/rules.h"

#include "site/cfi.h"
#include "site/modules.h"
#include "site/python.h"

PER_IMAGE _Alignas(64) RuleEntry rule_cache[RULE_SLOTS];

enum { WAYS = 4 };

SLOW_PATH Rule rule_for_slow(uintptr_t return_address) {
    size_t home = rule_slot(return_address), slot = home;
    Rule rule;
    for (size_t way = WAYS; way--;) {
        if (rule_cached(home ^ way, return_address, &rule)) return rule;
        if (!rule.bits) slot = home ^ way;
    }

    struct dl_find_object found;
    uintptr_t call = return_address - 1;
    /* Not cached: a library may be loaded later where generated code is now. */
    if (!object_around((void *)call, &found)) return (Rule){.step = STEP_GUESS};
    rule = cfi_rule(found.dlfo_eh_frame, call);
    /* A return to a function's very start was planted, as at the bottom of a coroutine. */
    if (rule.step == STEP_GUESS &&
        cfi_function(found.dlfo_eh_frame, return_address) == return_address)
        rule.step = STEP_END;
    rule.module = module_number(&found);
    rule.role = python_role(found.dlfo_eh_frame, call);
    if (rule.module) {
        STORE(rule_cache[slot].rule, rule.bits);
        STORE(rule_cache[slot].check, rule.bits ^ return_address);
    }
    return rule;
}

void rules_forget_module(unsigned module) {
    for (size_t slot = 0; slot < RULE_SLOTS; slot++)
        if ((Rule){.bits = LOAD(rule_cache[slot].rule)}.module == module) {
            STORE(rule_cache[slot].check, 0);
            STORE(rule_cache[slot].rule, 0);
        }
}
