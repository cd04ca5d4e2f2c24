#include "record/attach/filter.h"

#include "base/format.h"
#include "base/trial.h"
#include "process/freeze.h"
#include "record/attach/calls.h"
#include "record/attach/internal.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <unistd.h>

#define OR_RISK ", or risk --despite-seccomp"

typedef struct {
    const Calls *calls;
    bool is_known;
    guint fatal; /* the index of the first call that could kill, or else their number */
} Reading;

/* 0 before Linux 5.9, which does not tell. */
static long filter_count(int tid) { return process_status(tid, "Seccomp_filters"); }

/* ---- Filters that seep can read ---- */

static bool can_read_filters(void) {
    return !process_status(getpid(), "Seccomp") &&
           process_signals(getpid(), "CapEff") >> CAP_SYS_ADMIN & 1;
}

/* The kernel would go on with a sleep by way of restart_syscall. This has it start over. */
static void avoid_restart_call(const FrozenThread *thread) {
#ifdef __x86_64__
    if ((long)thread->registers.orig_rax >= 0 &&
        (long)thread->registers.rax == -ERESTART_RESTARTBLOCK)
        ptrace(PTRACE_POKEUSER, thread->tid, offsetof(struct user_regs_struct, rax),
               (long)-ERESTARTNOHAND);
#else
    (void)thread;
#endif
}

static void read_filters(const GArray *threads, void *context) {
    Reading *reading = context;
    const FrozenThread *thread = &AT(FrozenThread, threads, 0);
    g_autofree struct sock_filter *code = g_new(struct sock_filter, BPF_MAXINSNS);
    bool forbids_restart = false;
    long index = 0;
    for (long length; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread->tid, index, code)) > 0;
         index++) {
        forbids_restart |= bpf_could_kill(code, length, SYS_restart_syscall);
        for (guint i = 0; i < reading->fatal; i++)
            if (bpf_could_kill(code, length, AT(long, reading->calls->numbers, i)))
                reading->fatal = i;
    }
    reading->is_known = index && errno == ENOENT;
    if (forbids_restart || !reading->is_known) avoid_restart_call(thread);
}

/* ---- Filters that seep has too ---- */

static int parent_of(int pid) { return (int)process_status(pid, "PPid"); }

static bool is_ancestor_of_seep(int pid) {
    for (int at = getppid(); at; at = parent_of(at))
        if (at == pid) return true;
    return false;
}

/* Filters are inherited, and never removed. So seep has all of a thread's if that has no more than
 * an ancestor of both. What is started in a container gets those of its first process. */
static bool has_only_seeps(int pid, int tid) {
    long count = filter_count(tid);
    if (!process_status(getpid(), "Seccomp")) return false;
    if (!count) return is_ancestor_of_seep(pid);
    for (int at = pid; at; at = parent_of(at))
        if (filter_count(at) == count && is_ancestor_of_seep(at)) return true;
    return filter_count(1) == count && filter_count(getpid()) == count;
}

/* ---- The verdict ---- */

/* `tried` keeps the result of the trial, and is negative before it. */
static Reading read_thread(int pid, int tid, const Calls *calls, long *tried) {
    Reading reading = {calls, .fatal = calls->numbers->len};
    if (can_read_filters()) {
        freeze_thread(pid, tid, read_filters, &reading);
    } else if (has_only_seeps(pid, tid)) {
        if (*tried < 0)
            *tried = (long)trial_first_fatal((long *)calls->numbers->data, calls->numbers->len);
        reading.is_known = true, reading.fatal = *tried;
    }
    return reading;
}

static const char *why_unknown(int tid) {
    return !filter_count(tid) && process_status(getpid(), "Seccomp")
               ? "it has a seccomp filter that could kill it, and Linux before 5.9 does not tell "
                 "whether that is the same as seep's; run seep as root on the host" OR_RISK
               : "it has a seccomp filter that could kill it, which only root on the host can "
                 "read; run seep there" OR_RISK;
}

static Danger danger_of(const Reading *reading, int tid) {
    const Calls *calls = reading->calls;
    if (!reading->is_known) return (Danger){why_unknown(tid), why_unknown(tid)};
    if (reading->fatal == calls->names->len) return (Danger){0};
    bool is_injections = reading->fatal >= calls->for_recording;
    const char *why = text("its seccomp filter could kill it for calling %s; %s" OR_RISK,
                           (char *)calls->names->pdata[reading->fatal],
                           is_injections ? START_LATER : "allow that call");
    return (Danger){is_injections ? NULL : why, why};
}

/* Threads can differ in their filters. But a stop would cut a transfer short, so a thread in one is
 * taken to be like the last safe one, if it has as many. */
static Danger danger_in_threads(const Target *target, const Calls *calls) {
    g_autoptr(GArray) tids = process_threads(target->pid);
    Danger worst = {0};
    long safe_count = -1, tried = -1;
    FOR_EACH_VALUE (int, tid, tids) {
        long mode = process_status(*tid, "Seccomp"), count = filter_count(*tid);
        if (mode == SECCOMP_MODE_STRICT) {
            const char *why = "it is in seccomp's strict mode, where any call of seep's would kill "
                              "it; record it without that";
            return (Danger){why, why};
        }
        void *key = GINT_TO_POINTER(*tid), *state = GINT_TO_POINTER(count + 1);
        if (!mode || g_hash_table_lookup(target->safe_threads, key) == state ||
            (count == safe_count && freeze_would_cut(process_call(target->pid, *tid))))
            continue;
        Reading reading = read_thread(target->pid, *tid, calls, &tried);
        Danger danger = process_has_ended(*tid) ? (Danger){0} : danger_of(&reading, *tid);
        if (danger.of_recording) return danger;
        if (danger.of_injections)
            worst = danger;
        else
            g_hash_table_insert(target->safe_threads, key, state), safe_count = count;
    }
    return worst;
}

Danger filter_danger(const Target *target) {
    Calls calls = calls_of_attach(target_needs_leave(target));
    Danger danger = danger_in_threads(target, &calls);
    calls_clear(&calls);
    return danger;
}
