/* Three hundred threads are alive at once, on the smallest stacks.
 * EXPECT: leak_in_thread 30000
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <limits.h>
#include <pthread.h>

enum { THREADS = 300 };

static pthread_barrier_t all;

LEAK(leak_in_thread, 100)

static void *work(void *unused) {
    leak_in_thread();
    pthread_barrier_wait(&all);
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    pthread_barrier_init(&all, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], &small, work, NULL) == 0);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    return say_ok();
}
