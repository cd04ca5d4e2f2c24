/* Threads allocate and free in every round of their key destructors.
 * EXPECT: held_by_key 0
 * EXPECT: leak_in_destructor 8000
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <limits.h>
#include <pthread.h>

static pthread_key_t key;
static __thread int rounds;

SITE void held_by_key(void) { CHECK(pthread_setspecific(key, malloc(777)) == 0); }
LEAK(leak_in_destructor, 100)

static void destroy(void *block) {
    free(block);
    leak_in_destructor();
    if (++rounds < PTHREAD_DESTRUCTOR_ITERATIONS) held_by_key();
}

static void *work(void *unused) {
    held_by_key();
    return unused;
}

int main(void) {
    pthread_t threads[20];
    CHECK(pthread_key_create(&key, destroy) == 0);
    for (int i = 0; i < 20; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < 20; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    return say_ok();
}
