/* Works out what a seccomp filter's code can answer. */
#include "record/attach/internal.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* What is known of a filter's accumulator when it comes to an instruction. */
typedef struct {
    enum { UNREACHED, KNOWN, UNKNOWN } state;
    uint32_t value;
} Value;

static void reach(GArray *values, size_t at, Value value) {
    Value *before = at < values->len ? &AT(Value, values, at) : NULL;
    if (before && !before->state)
        *before = value;
    else if (before && (value.state == UNKNOWN || value.value != before->value))
        before->state = UNKNOWN;
}

static Value loaded(const struct sock_filter *step, uint32_t number) {
    if (BPF_MODE(step->code) != BPF_ABS) return (Value){UNKNOWN};
    return step->k == offsetof(struct seccomp_data, nr)     ? (Value){KNOWN, number}
           : step->k == offsetof(struct seccomp_data, arch) ? (Value){KNOWN, ARCHITECTURE}
                                                            : (Value){UNKNOWN};
}

static void jump(GArray *values, size_t next, const struct sock_filter *step, Value value) {
    unsigned test = BPF_OP(step->code);
    if (test == BPF_JA) return reach(values, next + step->k, value);
    bool is_known = value.state == KNOWN && BPF_SRC(step->code) == BPF_K,
         holds = test == BPF_JEQ   ? value.value == step->k
                 : test == BPF_JGT ? value.value > step->k
                 : test == BPF_JGE ? value.value >= step->k
                                   : value.value & step->k;
    if (holds || !is_known) reach(values, next + step->jt, value);
    if (!holds || !is_known) reach(values, next + step->jf, value);
}

static bool is_fatal(const struct sock_filter *step) {
    uint32_t action = step->k & SECCOMP_RET_ACTION_FULL;
    return BPF_RVAL(step->code) != BPF_K || action == SECCOMP_RET_KILL_PROCESS ||
           action == SECCOMP_RET_KILL_THREAD || action == SECCOMP_RET_TRAP;
}

/* Jumps only go forward, so one pass follows all paths. */
bool bpf_could_kill(const struct sock_filter *code, size_t length, uint32_t number) {
    g_autoptr(GArray) values = g_array_set_size(ARRAY_OF(Value), length);
    reach(values, 0, (Value){UNKNOWN});
    for (size_t at = 0; at < length; at++) {
        Value value = AT(Value, values, at);
        if (!value.state) continue;
        switch (BPF_CLASS(code[at].code)) {
        case BPF_RET:
            if (is_fatal(&code[at])) return true;
            break;
        case BPF_JMP: jump(values, at + 1, &code[at], value); break;
        case BPF_LD: reach(values, at + 1, loaded(&code[at], number)); break;
        default: reach(values, at + 1, (Value){UNKNOWN});
        }
    }
    return false;
}
