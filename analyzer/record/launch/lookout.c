#include "record/launch/lookout.h"

#include "record/keeper/keeper.h"
#include "record/watcher/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A lookout's link to seep is its standard input. It sends a byte when it is ready. seep shuts the
 * link, or dies, to end it; one that stays all the same sends another byte. */
enum { LINK = STDIN_FILENO };
/* Seconds between a keeper's looks at whether processes still run, once seep has ended. */
#define STAY_POLL 1.0

static void say_ready(void) { send(LINK, "", 1, MSG_NOSIGNAL); }

/* Returns false at once if seep has ended. */
static bool rest(double seconds) {
    double whole, part = modf(seconds, &whole);
    struct timespec wait = {(time_t)whole, (long)(part * 1e9)};
    return ppoll(&(struct pollfd){LINK, POLLIN}, 1, &wait, NULL) <= 0;
}

static void run_watcher(const char *folder, bool is_asked) {
    Watcher *watcher = watcher_new(folder, is_asked);
    say_ready();
    while (rest(watcher_poll(watcher))) continue;
    watcher_finish(watcher);
    watcher_free(watcher);
}

/* Whoever reads seep's output must not wait for this. */
static void stay(Keeper *keeper) {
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
            g_usleep((gulong)(keeper_poll(keeper) * G_USEC_PER_SEC));
    while (keeper_tidy(keeper));
}

static void run_keeper(const char *folder, bool stays) {
    Keeper *keeper = keeper_new(folder);
    double wait = keeper_poll(keeper);
    say_ready();
    while (rest(wait)) wait = keeper_poll(keeper);
    if (keeper_tidy(keeper) && stays) stay(keeper);
    keeper_free(keeper);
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

static Lookout start(void (*run)(const char *, bool), const char *folder, bool option) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return (Lookout){0};
    int pid = fork();
    if (pid == 0) {
        close(ends[0]);
        stand_apart(ends[1]);
        run(folder, option);
        _exit(0);
    }
    close(ends[1]);
    if (pid < 0 || read(ends[0], &(char){0}, 1) < 0) close(ends[0]), pid = 0;
    return (Lookout){pid, ends[0]};
}

Lookout lookout_start_watcher(const char *folder, bool is_asked) {
    return start(run_watcher, folder, is_asked);
}

Lookout lookout_start_keeper(const char *folder, bool stays) {
    return start(run_keeper, folder, stays);
}

void lookout_stop(Lookout *lookout) {
    if (!lookout->pid) return;
    shutdown(lookout->link, SHUT_WR);
    kill(lookout->pid, SIGCONT);
    char stays = 0;
    while (read(lookout->link, &stays, 1) < 0 && errno == EINTR) continue;
    close(lookout->link);
    if (!stays) waitpid(lookout->pid, NULL, 0);
}
