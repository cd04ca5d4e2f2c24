#include "process/freeze.h"

#include "base/format.h"
#include "base/trial.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STOP_PATIENCE_MS = 2000, COLLECT_EVERY_MS = 10, SEIZE_TRIES = 50 };

typedef struct {
    int pid, only; /* `only` is the one thread to stop, or 0 for all */
    WhileFrozen *look;
    void *context;
    GArray *threads;
    const char *why;
    gint64 deadline;
    int tracer;           /* the thread that runs `trace` */
    GAsyncQueue *stopped; /* gets an item once the tracer has stopped all that it can */
} Freezing;

const char *freeze_refusal(int pid, int tid, int error) {
    long tracer = process_status(tid, "TracerPid");
    if (tracer)
        return text("no holders for pid %d: a debugger or tracer (pid %ld) is attached; detach it",
                    pid, tracer);
    return text("no holders for pid %d: ptrace is forbidden (%s); allow it with CAP_SYS_PTRACE, or "
                "kernel.yama.ptrace_scope=0",
                pid, g_strerror(error));
}

/* A stop makes a few calls fail with EINTR even with no handler. Ask the kernel to restart them. */
static void restart_interrupted_call(FrozenThread *thread) {
#ifdef __x86_64__
    static const long calls[] = {SYS_epoll_wait,      SYS_epoll_pwait,    SYS_epoll_pwait2,
                                 SYS_rt_sigtimedwait, SYS_semop,          SYS_semtimedop,
                                 SYS_io_getevents,    SYS_io_uring_enter, SYS_read,
                                 SYS_readv,           SYS_recvfrom,       SYS_recvmsg,
                                 SYS_recvmmsg,        SYS_accept,         SYS_accept4,
                                 SYS_write,           SYS_writev,         SYS_sendto,
                                 SYS_sendmsg,         SYS_sendmmsg,       SYS_connect};
    for (size_t i = 0; (long)thread->registers.rax == -EINTR && i < G_N_ELEMENTS(calls); i++)
        if ((long)thread->registers.orig_rax == calls[i])
            ptrace(PTRACE_POKEUSER, thread->tid, offsetof(struct user_regs_struct, rax),
                   thread->registers.rax = -ERESTARTNOHAND);
#else
    (void)thread;
#endif
}

static bool read_registers(FrozenThread *thread) {
    if (ptrace(PTRACE_GETREGSET, thread->tid, NT_PRSTATUS,
               &(struct iovec){&thread->registers, sizeof thread->registers}) != 0)
        return false;
#ifdef __x86_64__
    thread->sp = thread->registers.rsp;
    thread->thread_pointer = thread->registers.fs_base;
#else
    thread->sp = thread->registers.sp;
    ptrace(PTRACE_GETREGSET, thread->tid, NT_ARM_TLS,
           &(struct iovec){&thread->thread_pointer, sizeof thread->thread_pointer});
#endif
    return true;
}

/* Looks without collecting. A stop that was collected would lose its signal if seep died. */
static bool peek(int tid, siginfo_t *info) {
    *info = (siginfo_t){0};
    return waitid(P_PID, tid, info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static bool is_stop(const siginfo_t *info) {
    return info->si_code == CLD_TRAPPED || info->si_code == CLD_STOPPED;
}

/* Returns false while the thread is still on its way to a stop; sets `tid` to 0 if it has ended. */
static bool settle(int pid, FrozenThread *thread) {
    siginfo_t info;
    bool exists = peek(thread->tid, &info);
    if (exists && !info.si_pid) return false;
    if (!exists || !is_stop(&info) || !read_registers(thread)) {
        /* A main thread's exit is for its parent to collect. */
        if (exists && !is_stop(&info) && thread->tid != pid)
            waitpid(thread->tid, NULL, __WALL | WNOHANG);
        thread->tid = 0;
        return true;
    }
    if (info.si_status >> 8 != PTRACE_EVENT_STOP) thread->signal = info.si_status;
    if (thread->signal || (info.si_status & 0xff) == SIGTRAP) restart_interrupted_call(thread);
    return true;
}

/* Polls them all in turn: one that execs waits for the others to be collected. */
static void settle_from(Freezing *freezing, guint first) {
    GArray *threads = freezing->threads;
    int pid = freezing->pid;
    g_autofree bool *settled = g_new0(bool, threads->len + 1);
    for (guint left = threads->len - first, round = 0; left; round++) {
        /* The parent of a vfork cannot stop, and its child may be waiting for a thread that has. */
        bool too_late = g_get_monotonic_time() > freezing->deadline && round > 100;
        for (guint i = first; i < threads->len; i++) {
            FrozenThread *thread = &AT(FrozenThread, threads, i);
            if (settled[i]) continue;
            settled[i] = settle(pid, thread);
            /* A main thread that has exited alone is never reported. */
            if (!settled[i] && round % 64 == 63 && thread->tid == pid && process_has_ended(pid))
                settled[i] = true, thread->tid = 0;
            left -= settled[i];
        }
        if (left && too_late) {
            freezing->why = g_intern_string(
                text("no holders for pid %d at one moment: a thread was stuck in the kernel", pid));
            return;
        }
        if (left) g_usleep(round < 100 ? 20 : 1000);
    }
    for (guint i = threads->len; i-- > first;)
        if (!AT(FrozenThread, threads, i).tid) g_array_remove_index(threads, i);
}

/* Returns 0 or an errno. In an exec the main thread's number passes from a dead thread, which is
 * refused, to a live one, which may be ours already. */
static int seize(int tid) {
    if (!trial_allows_ptrace()) return EPERM;
    int error = 0;
    for (int tries = 0; tries < SEIZE_TRIES; tries++) {
        if (ptrace(PTRACE_SEIZE, tid, 0, 0) == 0) return 0;
        error = errno;
        if (error == ESRCH || process_has_ended(tid)) return ESRCH;
    }
    return error;
}

/* Returns whether it found any. */
static bool stop_new_threads(Freezing *freezing, GHashTable *seen) {
    guint before = freezing->threads->len, known = g_hash_table_size(seen);
    g_autoptr(GArray) tids = freezing->only ? APPEND(int, ARRAY_OF(int), freezing->only)
                                            : process_threads(freezing->pid);
    FOR_EACH_VALUE (int, tid, tids) {
        if (freezing->why || !g_hash_table_add(seen, GINT_TO_POINTER(*tid))) continue;
        int error = seize(*tid);
        if (!error) {
            ptrace(PTRACE_INTERRUPT, *tid, 0, 0);
            APPEND(FrozenThread, freezing->threads, .tid = *tid);
        } else if (error != ESRCH && process_status(*tid, "TracerPid") != freezing->tracer) {
            freezing->why = g_intern_string(freeze_refusal(freezing->pid, *tid, error));
        }
    }
    settle_from(freezing, before);
    return g_hash_table_size(seen) > known;
}

/* When this thread ends, the kernel lets go of what it could not detach: threads that never
 * stopped, were killed meanwhile, or changed their number in an exec. */
static void *trace(void *data) {
    Freezing *freezing = data;
    freezing->tracer = (int)syscall(SYS_gettid);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    while (stop_new_threads(freezing, seen) && !freezing->why) continue;
    g_async_queue_push(freezing->stopped, freezing);
    if (!freezing->why && freezing->threads->len)
        freezing->look(freezing->threads, freezing->context);
    FOR_EACH_VALUE (FrozenThread, thread, freezing->threads)
        if (thread->tid) ptrace(PTRACE_DETACH, thread->tid, 0, (long)thread->signal);
    return NULL;
}

/* An exec waits until the threads that it killed are collected, and meanwhile blocks the tracer's
 * next PTRACE_SEIZE. */
static void collect_killed_threads(int pid) {
    g_autoptr(GArray) tids = process_threads(pid);
    siginfo_t info;
    FOR_EACH_VALUE (int, tid, tids)
        if (*tid != pid && peek(*tid, &info) && info.si_pid && !is_stop(&info))
            waitpid(*tid, NULL, __WALL | WNOHANG);
}

const char *freeze_thread(int pid, int tid, WhileFrozen *look, void *context) {
    g_autoptr(GArray) threads = ARRAY_OF(FrozenThread);
    g_autoptr(GAsyncQueue) stopped = g_async_queue_new();
    Freezing freezing = {pid,
                         tid,
                         look,
                         context,
                         threads,
                         .stopped = stopped,
                         .deadline = g_get_monotonic_time() + STOP_PATIENCE_MS * 1000L};
    GThread *tracer = g_thread_try_new("tracer", trace, &freezing, NULL);
    if (!tracer) return "no holders: seep cannot start a thread; raise the limit on processes";
    while (!g_async_queue_timeout_pop(stopped, COLLECT_EVERY_MS * 1000L))
        collect_killed_threads(pid);
    g_thread_join(tracer);
    while (syscall(SYS_tgkill, getpid(), freezing.tracer, 0) == 0) g_usleep(20);
    return freezing.why;
}

const char *freeze(int pid, WhileFrozen *look, void *context) {
    return freeze_thread(pid, 0, look, context);
}

/* The kernel cannot restart a transfer that is partly done: it returns the short count. */
bool freeze_would_cut(SystemCall call) {
    const uint64_t *arguments = call.arguments;
    switch (call.number) {
    case SYS_write:
    case SYS_sendto: return arguments[2] > PIPE_BUF;
    case SYS_writev:
    case SYS_sendmsg:
    case SYS_sendfile: return true;
    case SYS_recvfrom: return arguments[3] & MSG_WAITALL;
    case SYS_recvmsg: return arguments[2] & MSG_WAITALL;
    default: return false;
    }
}

bool freeze_would_cut_transfer(int pid) {
    g_autoptr(GArray) tids = process_threads(pid);
    FOR_EACH_VALUE (int, tid, tids)
        if (freeze_would_cut(process_call(pid, *tid))) return true;
    return false;
}
