#include "record/launch/signal_probe.h"

#include "base/base.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A sender that signals each process in turn, as `timeout` and systemd do, takes a moment. */
enum { SENDER_PATIENCE_MS = 20 };
/* On a busy machine the signal probe may be slow to run. One that was stopped never answers. */
enum { ANSWER_PATIENCE_MS = 1000 };
enum { END_OF_REPORTS = 0 };

/* `pkill seep` must not take it for seep, or seep would take that signal for the group's. */
static void change_name(void) {
    static const char name[] = "signal-witness";
    g_autofree char *arguments = NULL;
    gsize size = 0;
    prctl(PR_SET_NAME, name);
    g_file_get_contents("/proc/self/cmdline", &arguments, &size, NULL);
    memset(program_invocation_name, 0, size);
    g_strlcpy(program_invocation_name, name, size);
}

/* Answers each byte from seep with the signals that have come, and ends when seep does. */
static _Noreturn void report_signals(int link, const sigset_t *signals) {
    change_name();
    dup2(link, STDIN_FILENO);
    close_from(STDIN_FILENO + 1);
    for (uint8_t byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        for (int signal; (signal = sigtimedwait(signals, NULL, &(struct timespec){0})) > 0;)
            send(STDIN_FILENO, &(uint8_t){signal}, 1, MSG_NOSIGNAL);
        send(STDIN_FILENO, &(uint8_t){END_OF_REPORTS}, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

SignalProbe signal_probe_start(const sigset_t *signals) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return (SignalProbe){0};
    int pid = fork();
    if (pid == 0) report_signals(ends[1], signals);
    close(ends[1]);
    if (pid < 0) close(ends[0]);
    return (SignalProbe){MAX(pid, 0), ends[0]};
}

void signal_probe_stop(SignalProbe *signal_probe) {
    if (!signal_probe->pid) return;
    if (waitpid(signal_probe->pid, NULL, WNOHANG) == 0)
        kill(signal_probe->pid, SIGKILL), waitpid(signal_probe->pid, NULL, 0);
    close(signal_probe->link);
}

static void ask(SignalProbe *signal_probe) {
    uint8_t byte = 0;
    if (!signal_probe->pid || send(signal_probe->link, &byte, 1, MSG_NOSIGNAL) != 1) return;
    while (poll(&(struct pollfd){signal_probe->link, POLLIN}, 1, ANSWER_PATIENCE_MS) == 1 &&
           read(signal_probe->link, &byte, 1) == 1 && byte != END_OF_REPORTS)
        signal_probe->unmatched[byte % NSIG]++;
}

bool signal_probe_saw(SignalProbe *signal_probe, int signal) {
    ask(signal_probe);
    if (!signal_probe->unmatched[signal]) {
        g_usleep(SENDER_PATIENCE_MS * 1000UL);
        ask(signal_probe);
    }
    if (!signal_probe->unmatched[signal]) return false;
    signal_probe->unmatched[signal]--;
    return true;
}

void signal_probe_forget(SignalProbe *signal_probe) {
    memset(signal_probe->unmatched, 0, sizeof signal_probe->unmatched);
}
