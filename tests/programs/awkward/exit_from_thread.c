/* The first thread ends early. Another forks, and then calls exit while a third is allocating.
 * EXPECT: leak_after_main 6600
 * EXPECT: leak_at_exit 1000
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <pthread.h>

static pthread_t first;

LEAK(leak_after_main, 3300)
LEAK(leak_at_exit, 500)

static void *allocate(void *unused) {
    for (;;) fill_rings();
    return unused;
}

static void *finish(void *unused) {
    (void)unused;
    CHECK(pthread_join(first, NULL) == 0);
    pid_t child = fork();
    leak_after_main();
    if (child) wait_for_success(child);
    exit(child ? say_ok() : 0);
}

int main(void) {
    pthread_t thread;
    first = pthread_self();
    atexit(leak_at_exit);
    CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0);
    CHECK(pthread_create(&thread, NULL, finish, NULL) == 0);
    pthread_exit(NULL);
}
