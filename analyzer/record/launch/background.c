#include "record/launch/background.h"

#include "record/compactor/compactor.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A background process's link to seep is its standard input. It sends a byte when it is ready. seep
 * shuts the link, or dies, to end it; one that stays all the same sends another byte. */
enum { LINK = STDIN_FILENO };
/* Seconds between a compactor's looks at whether processes still run, once seep has ended. */
#define STAY_POLL 1.0

static void say_ready(void) { send(LINK, "", 1, MSG_NOSIGNAL); }

/* Returns false at once if seep has ended. */
static bool rest(double seconds) {
    double whole, part = modf(seconds, &whole);
    struct timespec wait = {(time_t)whole, (long)(part * 1e9)};
    return ppoll(&(struct pollfd){LINK, POLLIN}, 1, &wait, NULL) <= 0;
}

static void run_watcher(const char *folder, int purpose) {
    Watcher *watcher = watcher_new(folder, purpose);
    say_ready();
    while (watcher_serve(watcher, LINK)) continue;
    watcher_finish(watcher);
    watcher_free(watcher);
}

/* Whoever reads seep's output must not wait for this. */
static void stay(Compactor *compactor) {
    send(LINK, "s", 1, MSG_NOSIGNAL);
    int nothing = open("/dev/null", O_RDWR);
    for (int number = 0; number <= STDERR_FILENO; number++) dup2(nothing, number);
    close(nothing);
    sigset_t none;
    sigemptyset(&none);
    setsid();
    sigprocmask(SIG_SETMASK, &none, NULL);
    do
        for (double next = seconds_now() + STAY_POLL; seconds_now() < next;)
            g_usleep((gulong)(compactor_poll(compactor) * G_USEC_PER_SEC));
    while (compactor_tidy(compactor));
}

static void run_compactor(const char *folder, int stays) {
    Compactor *compactor = compactor_new(folder);
    double wait = compactor_poll(compactor);
    say_ready();
    while (rest(wait)) wait = compactor_poll(compactor);
    if (compactor_tidy(compactor) && stays) stay(compactor);
    compactor_free(compactor);
}

/* What else seep inherited is the command's, which may close it to tell a reader that it is done.
 */
static void stand_apart(int link) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    /* The OOM killer is to take this process, and not the program. */
    g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE, 0,
                             NULL);
    dup2(link, LINK);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    close_from(STDERR_FILENO + 1);
}

static Background start(void (*run)(const char *, int), const char *folder, int option) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return (Background){0};
    int pid = fork();
    if (pid == 0) {
        close(ends[0]);
        stand_apart(ends[1]);
        run(folder, option);
        _exit(0);
    }
    close(ends[1]);
    if (pid < 0 || read(ends[0], &(char){0}, 1) < 0) close(ends[0]), pid = 0;
    return (Background){pid, ends[0]};
}

Background background_start_watcher(const char *folder, WatchPurpose purpose) {
    return start(run_watcher, folder, purpose);
}

Background background_start_compactor(const char *folder, bool stays) {
    return start(run_compactor, folder, stays);
}

void background_stop(Background *background) {
    if (!background->pid) return;
    shutdown(background->link, SHUT_WR);
    if (waitpid(background->pid, NULL, WNOHANG) == 0) kill(background->pid, SIGCONT);
    char stays = 0;
    while (read(background->link, &stays, 1) < 0 && errno == EINTR) continue;
    close(background->link);
    if (!stays) waitpid(background->pid, NULL, 0);
}
