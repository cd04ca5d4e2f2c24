#include "launch/lookout.h"

#include "watcher/watcher.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Says when it is ready, and ends when seep closes the link or dies. */
static _Noreturn void keep_watch(const char *folder, bool is_asked, int link) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE, 0,
                             NULL);
    /* What else seep inherited is the command's, which may close it to tell a reader that it is
     * done. */
    dup2(link, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    Watcher *watcher = watcher_new(folder, is_asked);
    send(STDIN_FILENO, "", 1, MSG_NOSIGNAL);
    for (;;) {
        double whole, part = modf(watcher_poll(watcher), &whole);
        struct timespec wait = {(time_t)whole, (long)(part * 1e9)};
        if (ppoll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, &wait, NULL) > 0) break;
    }
    watcher_free(watcher);
    _exit(0);
}

Lookout lookout_start(const char *folder, bool is_asked) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return (Lookout){0};
    int pid = fork();
    if (pid == 0) {
        close(ends[0]);
        keep_watch(folder, is_asked, ends[1]);
    }
    close(ends[1]);
    if (pid < 0 || read(ends[0], &(char){0}, 1) < 0) close(ends[0]), pid = 0;
    return (Lookout){pid, ends[0]};
}

void lookout_stop(Lookout *lookout) {
    if (!lookout->pid) return;
    close(lookout->link);
    kill(lookout->pid, SIGCONT);
    waitpid(lookout->pid, NULL, 0);
}
