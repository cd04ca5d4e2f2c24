#include "launch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_NS = 2000000 };

static uint64_t oom_kills(void) {
    g_autofree char *counters = NULL;
    g_file_get_contents("/proc/vmstat", &counters, NULL, NULL);
    const char *found = counters ? strstr(counters, "\noom_kill ") : NULL;
    return found ? g_ascii_strtoull(found + strlen("\noom_kill "), NULL, 10) : 0;
}

/* All but those that stop a job, which must stop seep too. */
static sigset_t signals_to_take(void) {
    sigset_t set;
    sigfillset(&set);
    sigdelset(&set, SIGTSTP);
    sigdelset(&set, SIGTTIN);
    sigdelset(&set, SIGTTOU);
    return set;
}

/* Returns the exec error, or 0. The command gets the signal mask and actions that seep got. */
static int start(const char *program, char **command, const sigset_t *mask, ChildEnd *end) {
    int ends[2], error = 0;
    if (pipe2(ends, O_CLOEXEC) != 0) fail("cannot start the command: %s", g_strerror(errno));
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    if ((end->pid = fork()) < 0) fail("cannot start the command: %s", g_strerror(errno));
    if (end->pid == 0) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(program, command);
        error = errno;
        _exit(write(ends[1], &error, sizeof error) < 0);
    }
    close(ends[1]);
    if (read(ends[0], &error, sizeof error) != sizeof error) error = 0;
    close(ends[0]);
    return error;
}

ChildEnd child_run(const char *program, char **command, Watcher *watcher) {
    sigset_t taken = signals_to_take(), before;
    sigprocmask(SIG_BLOCK, &taken, &before);
    uint64_t kills = oom_kills();
    ChildEnd end = {.start_ns = g_get_real_time() * 1000};
    end.exec_error = start(program, command, &before, &end);

    while (waitpid(end.pid, &end.status, WNOHANG) == 0) {
        siginfo_t info;
        int signal =
            sigtimedwait(&taken, &info, watcher ? &(struct timespec){.tv_nsec = POLL_NS} : NULL);
        /* What the terminal sends reaches the command by itself. */
        bool from_terminal =
            signal > 0 && info.si_code == SI_KERNEL && !(signal == SIGHUP && getsid(0) == getpid());
        if (signal > 0 && signal != SIGCHLD && !from_terminal && info.si_pid != end.pid &&
            info.si_pid != getpid())
            kill(end.pid, signal);
        if (watcher) watcher_poll(watcher);
    }
    end.out_of_memory =
        WIFSIGNALED(end.status) && WTERMSIG(end.status) == SIGKILL && oom_kills() > kills;
    while (sigtimedwait(&taken, NULL, &(struct timespec){0}) > 0) continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return end;
}
