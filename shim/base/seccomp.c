#include "base/seccomp.h"

#include "base/base.h"
#include "kernel_memory.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

enum { MAX_FILTERS = 256, MAX_INSTRUCTIONS = 32768 };

struct SeccompFilter {
    const struct sock_filter *code;
    uint32_t length; /* 0 forbids everything */
    bool in_force;
};

static struct {
    uint32_t count, used;
    bool has_unknown;
    SeccompFilter all[MAX_FILTERS];
    struct sock_filter code[MAX_INSTRUCTIONS];
} filters;

SeccompFilter *seccomp_add(const struct sock_fprog *program) {
    uint32_t index = FETCH_ADD(filters.count, 1), length = program ? program->len : 0;
    if (index >= MAX_FILTERS) return NULL;
    uint32_t start = FETCH_ADD(filters.used, length);
    SeccompFilter *filter = &filters.all[index];
    if (length && start + length <= MAX_INSTRUCTIONS) {
        filter->code = memcpy(filters.code + start, program->filter, length * sizeof *filter->code);
        filter->length = length;
    }
    STORE(filter->in_force, true);
    return filter;
}

void seccomp_withdraw(SeccompFilter *filter) {
    if (filter) STORE(filter->in_force, false);
}

void seccomp_notice_unknown(void) { STORE(filters.has_unknown, true); }

/* Linux gives the number of filters from 5.9 on. */
void seccomp_notice(const char *status) {
    uint64_t in_force =
        kernel_number(status, "\nSeccomp_filters:") ?: !!kernel_number(status, "\nSeccomp:");
    uint32_t known = 0;
    for (uint32_t i = 0; i < LOAD(filters.count) && i < MAX_FILTERS; i++)
        known += LOAD(filters.all[i].in_force);
    if (in_force > known) seccomp_notice_unknown();
}

bool seccomp_in_use(void) { return LOAD(filters.count); }

static uint32_t calculate(unsigned operation, uint32_t left, uint32_t right) {
    switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return right ? left / right : 0;
    case BPF_OR: return left | right;
    case BPF_AND: return left & right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << (right & 31);
    case BPF_RSH: return left >> (right & 31);
    default: return -left;
    }
}

static uint32_t jump(const struct sock_filter *step, uint32_t left, uint32_t right) {
    switch (BPF_OP(step->code)) {
    case BPF_JEQ: return left == right ? step->jt : step->jf;
    case BPF_JGT: return left > right ? step->jt : step->jf;
    case BPF_JGE: return left >= right ? step->jt : step->jf;
    case BPF_JSET: return left & right ? step->jt : step->jf;
    default: return step->k;
    }
}

static uint32_t load(const struct sock_filter *step, const struct seccomp_data *call,
                     const uint32_t *memory) {
    uint32_t word = 0;
    switch (BPF_MODE(step->code)) {
    case BPF_MEM: return memory[step->k % BPF_MEMWORDS];
    case BPF_LEN: return sizeof *call;
    case BPF_IMM: return step->k;
    default:
        if (step->k <= sizeof *call - sizeof word)
            memcpy(&word, (const char *)call + step->k, sizeof word);
        return word;
    }
}

/* Classic BPF. Jumps only go forward, so it ends. */
static uint32_t verdict(const SeccompFilter *filter, const struct seccomp_data *call) {
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (size_t at = 0; at < filter->length; at++) {
        const struct sock_filter *step = &filter->code[at];
        uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD: a = load(step, call, memory); break;
        case BPF_LDX: x = load(step, call, memory); break;
        case BPF_ST: memory[step->k % BPF_MEMWORDS] = a; break;
        case BPF_STX: memory[step->k % BPF_MEMWORDS] = x; break;
        case BPF_ALU: a = calculate(BPF_OP(step->code), a, operand); break;
        case BPF_JMP: at += jump(step, a, operand); break;
        case BPF_RET: return BPF_RVAL(step->code) == BPF_A ? a : step->k;
        default: a = x = BPF_MISCOP(step->code) == BPF_TAX ? a : x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

bool seccomp_allows(long number, enum shim_need need, const long arguments[static 6]) {
    if (need == SHIM_OPTIONAL && LOAD(filters.has_unknown)) return false;
    uint32_t count = LOAD(filters.count);
    if (LIKELY(!count)) return true;
    struct seccomp_data call = {.nr = (int)number, .arch = ARCHITECTURE};
    memcpy(call.args, arguments, sizeof call.args);
    for (uint32_t i = 0; i < count && i < MAX_FILTERS; i++) {
        if (!LOAD(filters.all[i].in_force)) continue;
        uint32_t action = verdict(&filters.all[i], &call) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG && action != SECCOMP_RET_ERRNO)
            return false;
    }
    return count <= MAX_FILTERS;
}

/* A filter that looks at a call's arguments wants certain values, or certain bits clear. */
static bool allows_any_arguments(long number) {
    return seccomp_allows(number, SHIM_NEEDED, (long[6]){0}) &&
           seccomp_allows(number, SHIM_NEEDED, (long[6]){-1, -1, -1, -1, -1, -1});
}

bool seccomp_endangers_next_shim(long watcher) {
#define ROW(name, need) {SYS_##name, SHIM_##need},
    static const struct {
        long number;
        enum shim_need need;
    } calls[] = {SHIM_CALLS(ROW)};
    for (size_t i = 0; seccomp_in_use() && i < COUNT(calls); i++)
        if (calls[i].need == SHIM_NEEDED && !allows_any_arguments(calls[i].number)) return true;
    return watcher &&
           !seccomp_allows(SYS_prctl, SHIM_ON_REQUEST, (long[6]){PR_SET_PTRACER, watcher});
}
