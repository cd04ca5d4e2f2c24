/* malloc is no cancellation point, even with a request pending. waitpid still is.
 * EXPECT: leak_while_pending 4000
 * EXPECT: leak_in_cleanup 900
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <pthread.h>
#include <signal.h>

static pid_t child;
static int got_through;

LEAK(leak_while_pending, 4000)
LEAK(leak_in_cleanup, 900)

static void clean_up(void *unused) {
    (void)unused;
    leak_in_cleanup();
}

static void *work(void *unused) {
    pthread_cleanup_push(clean_up, NULL);
    pthread_cancel(pthread_self());
    fill_rings();
    leak_while_pending();
    got_through = 1;
    waitpid(child, NULL, 0);
    pthread_cleanup_pop(0);
    return unused;
}

int main(void) {
    if (!(child = fork())) _exit(pause());
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, &result) == 0);
    kill(child, SIGKILL);
    CHECK(got_through && result == PTHREAD_CANCELED && waitpid(child, NULL, 0) == child);
    return say_ok();
}
