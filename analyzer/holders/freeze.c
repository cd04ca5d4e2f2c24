#include "holders/freeze.h"

#include "base/format.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ERESTARTNOHAND = 514 };

static const char *status_field(int pid, const char *field) {
    g_autofree char *status = NULL;
    g_file_get_contents(text("/proc/%d/status", pid), &status, NULL, NULL);
    const char *found = status ? strstr(status, text("\n%s:\t", field)) : NULL;
    return found ? text("%.20s", strchr(found, '\t') + 1) : "";
}

long process_status(int pid, const char *field) {
    return strtol(status_field(pid, field), NULL, 10);
}

static bool has_ended(int tid) { return strchr("ZX", *status_field(tid, "State")); }

static const char *refusal(int pid, int tid, int error) {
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
    static const long calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait,
        SYS_semop,      SYS_semtimedop,  SYS_io_getevents, SYS_io_uring_enter,
        SYS_read,       SYS_readv,       SYS_recvfrom,     SYS_recvmsg,
        SYS_recvmmsg,   SYS_accept,      SYS_accept4,      SYS_write,
        SYS_writev,     SYS_sendto,      SYS_sendmsg};
    for (size_t i = 0; (long)thread->registers.rax == -EINTR && i < G_N_ELEMENTS(calls); i++)
        if ((long)thread->registers.orig_rax == calls[i])
            ptrace(PTRACE_POKEUSER, thread->tid, offsetof(struct user_regs_struct, rax),
                   (long)-ERESTARTNOHAND);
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

/* Returns false while the thread is still on its way to a stop; sets `tid` to 0 if it has ended. */
static bool settle(int pid, FrozenThread *thread) {
    siginfo_t info = {0};
    if (waitid(P_PID, thread->tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) {
        thread->tid = 0; /* an exec took its place */
        return true;
    }
    if (!info.si_pid) return false;
    bool stopped = info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED;
    /* The exit of seep's own child is for the launcher to collect. */
    if (stopped || thread->tid != pid || process_status(pid, "PPid") != getpid())
        waitpid(thread->tid, NULL, __WALL | WNOHANG);
    if (!stopped || !read_registers(thread)) {
        thread->tid = 0;
    } else if (info.si_status >> 8 != PTRACE_EVENT_STOP) {
        thread->signal = info.si_status;
    } else if ((info.si_status & 0xff) == SIGTRAP) {
        restart_interrupted_call(thread);
    }
    return true;
}

/* Polls them all in turn: one that execs waits for the others to be collected. */
static void settle_from(int pid, GArray *threads, guint first) {
    g_autofree bool *settled = g_new0(bool, threads->len + 1);
    for (guint left = threads->len - first, round = 0; left; round++) {
        for (guint i = first; i < threads->len; i++) {
            FrozenThread *thread = &AT(FrozenThread, threads, i);
            if (settled[i]) continue;
            settled[i] = settle(pid, thread);
            /* A main thread that has exited alone is never reported. */
            if (!settled[i] && round % 256 == 255 && thread->tid == pid && has_ended(pid))
                settled[i] = true, thread->tid = 0;
            left -= settled[i];
        }
        if (left) g_usleep(round < 100 ? 20 : 1000);
    }
    for (guint i = threads->len; i-- > first;)
        if (!AT(FrozenThread, threads, i).tid) g_array_remove_index(threads, i);
}

/* Returns how many threads it newly stopped. */
static guint stop_new_threads(int pid, GArray *threads, GHashTable *seen, const char **why) {
    guint before = threads->len, found = 0;
    g_autoptr(GDir) tasks = g_dir_open(text("/proc/%d/task", pid), 0, NULL);
    for (const char *name; tasks && !*why && (name = g_dir_read_name(tasks));) {
        int tid = (int)strtol(name, NULL, 10);
        if (!g_hash_table_add(seen, GINT_TO_POINTER(tid))) continue;
        found++;
        if (ptrace(PTRACE_SEIZE, tid, 0, 0) == 0) {
            ptrace(PTRACE_INTERRUPT, tid, 0, 0);
            APPEND(FrozenThread, threads, .tid = tid);
        } else if (errno != ESRCH) {
            int error = errno;
            if (!has_ended(tid)) *why = g_intern_string(refusal(pid, tid, error));
        }
    }
    settle_from(pid, threads, before);
    return found;
}

GArray *freeze(int pid, const char **why) {
    GArray *threads = ARRAY_OF(FrozenThread);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    *why = NULL;
    while (stop_new_threads(pid, threads, seen, why) && !*why) continue;
    if (!*why && threads->len) return threads;
    thaw(threads);
    return NULL;
}

void thaw(GArray *threads) {
    /* The main thread last: if it was killed meanwhile, it is reported only after the others. */
    for (guint i = threads->len; i--;) {
        const FrozenThread *thread = &AT(FrozenThread, threads, i);
        if (ptrace(PTRACE_DETACH, thread->tid, 0, (long)thread->signal) == 0) continue;
        bool is_leader = process_status(thread->tid, "Tgid") == thread->tid;
        if (!is_leader || process_status(thread->tid, "PPid") != getpid())
            waitpid(thread->tid, NULL, __WALL);
    }
    g_array_unref(threads);
}
