/* Eight makecontext coroutines on 16 KiB stacks between guard pages allocate and yield. Halfway
 * through, another thread takes over running them.
 * EXPECT: leak_in_coroutine 32000
 * EXPECT: held_across_yield 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { COUNT = 8, STEPS = 100, STACK = 16384 };
static ucontext_t scheduler, task[COUNT];
static int done;

SITE void leak_in_coroutine(void) { KEEP(malloc(40)); }
SITE void *held_across_yield(void) {
    void *p = malloc(300);
    KEEP(p);
    return p;
}

static void body(int id) {
    for (int i = 0; i < STEPS; i++) {
        void *p = held_across_yield();
        leak_in_coroutine();
        swapcontext(&task[id], &scheduler);
        free(p);
    }
    done++;
}

SITE void *run_rounds(void *rounds) {
    for (long n = 0; n < (long)rounds * COUNT; n++)
        CHECK(swapcontext(&scheduler, &task[n % COUNT]) == 0);
    return NULL;
}

SITE void create(int id) {
    size_t page = sysconf(_SC_PAGESIZE);
    char *m = mmap(NULL, STACK + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(m != MAP_FAILED && mprotect(m + page, STACK, PROT_READ | PROT_WRITE) == 0);
    CHECK(getcontext(&task[id]) == 0);
    task[id].uc_stack = (stack_t){.ss_sp = m + page, .ss_size = STACK};
    task[id].uc_link = &scheduler;
    makecontext(&task[id], (void (*)(void))body, 1, id);
}

int main(void) {
    pthread_t t;
    for (int i = 0; i < COUNT; i++) create(i);
    run_rounds((void *)(STEPS / 2));
    CHECK(pthread_create(&t, NULL, run_rounds, (void *)(STEPS / 2 + 1)) == 0);
    pthread_join(t, NULL);
    CHECK(done == COUNT);
    puts("ok");
    return 0;
}
