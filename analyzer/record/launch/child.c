#include "record/launch/child.h"

#include "base/format.h"
#include "process/process.h"
#include "record/launch/oom.h"
#include "record/launch/signal_probe.h"
#include "snapshot_protocol.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Seconds between looks at the count of OOM kills: this share of the command's age, within these.
 */
#define LOOK_PER_AGE 0.1
#define SHORTEST_LOOK 0.005
#define LONGEST_LOOK 0.5

/* All but those that stop a job, which must stop seep too. */
static sigset_t signals_to_take(void) {
    sigset_t set;
    sigfillset(&set);
    sigdelset(&set, SIGTSTP);
    sigdelset(&set, SIGTTIN);
    sigdelset(&set, SIGTTOU);
    return set;
}

/* Returns the exec error, or 0. The command gets the signal mask and actions that seep got. It
 * waits for the signal probe, which comes second so that it reports no signal from before the
 * command.
 */
static int start(const char *program, char **command, const sigset_t *mask, ChildEnd *end,
                 SignalProbe *signal_probe) {
    int ends[2], error = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        fail("cannot start the command: %s", g_strerror(errno));
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    if ((end->pid = fork()) < 0) fail("cannot start the command: %s", g_strerror(errno));
    if (end->pid == 0) {
        close(ends[0]);
        if (read(ends[1], &error, 1) < 0) _exit(1);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(program, command);
        error = errno;
        _exit(write(ends[1], &error, sizeof error) < 0);
    }
    close(ends[1]);
    sigset_t taken = signals_to_take();
    *signal_probe = signal_probe_start(&taken);
    shutdown(ends[0], SHUT_WR);
    if (read(ends[0], &error, sizeof error) != sizeof error) error = 0;
    close(ends[0]);
    return error;
}

/* Passes a signal on, unless the command has had it already, or sent it. */
static void forward(const siginfo_t *info, int command, SignalProbe *signal_probe) {
    int signal = info->si_signo;
    bool was_for_group = signal_probe_saw(signal_probe, signal);
    if (was_for_group && signal < SIGRTMIN) {
        /* `timeout` signals seep and then its group. That is one signal, as it would be natively.
         */
        sigset_t same;
        sigemptyset(&same);
        sigaddset(&same, signal);
        sigtimedwait(&same, NULL, &(struct timespec){0});
    }
    bool from_terminal = info->si_code == SI_KERNEL && !(signal == SIGHUP && getsid(0) == getpid());
    if (!(was_for_group && getpgid(command) == getpgrp()) && !from_terminal &&
        info->si_pid != command && info->si_pid != getpid())
        kill(command, signal);
}

/* Clones of the command are children of seep too (shim/record/clone.h). */
static bool has_ended(ChildEnd *end, Load *load) {
    for (int pid; (pid = waitpid(-1, &end->status, WNOHANG));) {
        if (pid == end->pid || pid < 0) return true;
        load_note_child(load, end->pid, pid, end->status);
    }
    return false;
}

static bool is_clone(int pid) { return g_str_equal(process_field(pid, "Name"), CLONE_NAME); }

void child_reap_clones(void) {
    g_auto(GStrv) lines = read_lines(text("/proc/self/task/%d/children", getpid()), NULL);
    for (char *at = lines ? *lines : NULL; at && *at;) {
        int pid = (int)strtol(at, &at, 10);
        if (is_clone(pid) && kill(pid, SIGKILL) == 0) waitpid(pid, NULL, 0);
    }
    while (waitpid(-1, NULL, WNOHANG) > 0) continue;
}

ChildEnd child_run(const char *program, char **command, Load *load) {
    sigset_t taken = signals_to_take(), before;
    sigprocmask(SIG_BLOCK, &taken, &before);
    ChildEnd end = {.start = instant_now()};
    SignalProbe signal_probe;
    end.exec_error = start(program, command, &before, &end, &signal_probe);

    OomWatch memory = {end.pid};
    for (double start = seconds_now(); !has_ended(&end, load);) {
        oom_look(&memory);
        double wait = CLAMP((seconds_now() - start) * LOOK_PER_AGE, SHORTEST_LOOK, LONGEST_LOOK);
        double until_due = load_poll(load, end.pid);
        wait = MIN(wait, until_due);
        siginfo_t info;
        int signal = sigtimedwait(&taken, &info, &(struct timespec){0});
        if (signal < 0)
            signal_probe_forget(&signal_probe),
                signal =
                    sigtimedwait(&taken, &info, &(struct timespec){.tv_nsec = (long)(wait * 1e9)});
        if (signal > 0 && signal != SIGCHLD) forward(&info, end.pid, &signal_probe);
    }
    signal_probe_stop(&signal_probe);
    end.was_ended = load_finish(load, end.status);
    end.out_of_memory =
        oom_finish(&memory) && WIFSIGNALED(end.status) && WTERMSIG(end.status) == SIGKILL;
    while (sigtimedwait(&taken, NULL, &(struct timespec){0}) > 0) continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return end;
}
