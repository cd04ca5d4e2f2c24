#include "attach/filter.h"

#include "attach/target.h"
#include "base/format.h"
#include "snapshot/freeze.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REMEDY START_LATER ", or risk --despite-seccomp"

#define CALL(name) \
    { #name, SYS_##name }
/* Those of the loader and of the shim. */
static const struct {
    const char *name;
    uint32_t number;
} calls[] = {
    CALL(socket),    CALL(connect),   CALL(setsockopt),  CALL(recvmsg),       CALL(sendto),
    CALL(ppoll),     CALL(openat),    CALL(read),        CALL(pread64),       CALL(pwrite64),
    CALL(lseek),     CALL(fcntl),     CALL(close),       CALL(fstat),         CALL(newfstatat),
    CALL(fstatfs),   CALL(faccessat), CALL(readlinkat),  CALL(mmap),          CALL(mprotect),
    CALL(mremap),    CALL(munmap),    CALL(madvise),     CALL(mincore),       CALL(brk),
    CALL(futex),     CALL(getpid),    CALL(gettid),      CALL(geteuid),       CALL(tgkill),
    CALL(prlimit64), CALL(nanosleep), CALL(sched_yield), CALL(clock_gettime), CALL(rt_sigprocmask),
};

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
           : step->k == offsetof(struct seccomp_data, arch) ? (Value){KNOWN, AUDIT_ARCH_X86_64}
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

/* With any arguments. Jumps only go forward, so one pass follows all paths. */
static bool could_kill(const struct sock_filter *code, size_t length, uint32_t number) {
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

typedef struct {
    bool is_read;
    const char *fatal_call;
} Reading;

static void read_filters(const GArray *threads, void *context) {
    Reading *reading = context;
    int tid = AT(FrozenThread, threads, 0).tid;
    g_autofree struct sock_filter *code = g_new(struct sock_filter, BPF_MAXINSNS);
    long index = 0;
    for (long length; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, code)) > 0; index++)
        for (size_t i = 0; i < G_N_ELEMENTS(calls) && !reading->fatal_call; i++)
            if (could_kill(code, length, calls[i].number)) reading->fatal_call = calls[i].name;
    reading->is_read = index && errno == ENOENT;
}

const char *filter_danger(int pid) {
    g_autoptr(GArray) tids = process_threads(pid);
    /* As many filters as seep has are taken for their container's, which seep lives with. */
    long checked = process_status(getpid(), "Seccomp_filters");
    FOR_EACH_VALUE (int, tid, tids) {
        long mode = process_status(*tid, "Seccomp"),
             count = process_status(*tid, "Seccomp_filters");
        if (mode == SECCOMP_MODE_STRICT)
            return "it is in seccomp's strict mode, where any call of seep's would kill it; record "
                   "it without that";
        if (!mode || (count && count == checked)) continue;
        Reading reading = {0};
        freeze_thread(pid, *tid, read_filters, &reading);
        if (reading.fatal_call)
            return text("its seccomp filter could kill it for calling %s; " REMEDY,
                        reading.fatal_call);
        if (!reading.is_read && !process_has_ended(*tid))
            return "it has a seccomp filter that could kill it, which only root on the host can "
                   "read; run seep there, " REMEDY;
        checked = count;
    }
    return NULL;
}
