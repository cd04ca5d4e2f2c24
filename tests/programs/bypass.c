/* Memory that gets past the hooks, at 64 KiB in each of 600 passes.
 * Usage: bypass WAY leaky|healthy [marks|silent]. A healthy run stops after a fifth of them, and a
 * silent one never calls malloc. */
#define _GNU_SOURCE
#include <pthread.h>
#include <seep.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

enum { PASSES = 600, STEP = 1 << 16 };

SITE void touch(void *pages) { memset(pages, 1, STEP); }

static void raw(size_t pass) {
    (void)pass;
    touch((void *)syscall(SYS_mmap, 0, STEP, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0));
}

static void own_break(size_t pass) { (void)pass, touch(sbrk(STEP)); }

static void static_array(size_t pass) {
    static char array[PASSES][STEP];
    touch(array[pass]);
}

SITE void arena(size_t pass) {
    static char *start;
    if (!start) start = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
    touch(start + pass * STEP);
}

SITE void large_block(size_t pass) {
    static char *start;
    if (!start) start = malloc(1 << 30);
    touch(start + pass * STEP);
}

/* As an allocator reserves: in ever larger mappings, each of which it fills in turn. */
SITE void extents(size_t pass) {
    static char *next, *end;
    size_t size = (pass + 32) * STEP;
    if (next == end)
        next = mmap(NULL, size, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0), end = next + size;
    touch(next);
    next += STEP;
}

static void *fill_stack_and_stay(void *unused) {
    char pages[STEP];
    touch(pages);
    pause();
    return unused;
}

static void detached_threads(size_t pass) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, fill_stack_and_stay, (void *)pass) == 0)
        pthread_detach(thread);
}

/* These two are explained. */
static void heap(size_t pass) { (void)pass, touch(malloc(STEP)); }

static void small_blocks(size_t pass) {
    for (size_t i = 0; i < STEP / 32; i++) {
        size_t *volatile block = malloc(sizeof pass);
        *block = pass;
    }
}

static void heap_and_raw(size_t pass) { heap(pass), raw(pass); }

#define WAY(name) \
    if (strcmp(arguments[1], #name) == 0 && (is_leaky || pass < PASSES / 5)) name(pass)

int main(int count, char **arguments) {
    int is_leaky = strcmp(arguments[2], "leaky") == 0, style = count > 3 ? *arguments[3] : 0;
    for (size_t pass = 0; pass < PASSES; pass++) {
        WAY(raw);
        WAY(own_break);
        WAY(static_array);
        WAY(arena);
        WAY(large_block);
        WAY(extents);
        WAY(detached_threads);
        WAY(heap);
        WAY(small_blocks);
        WAY(heap_and_raw);
        for (volatile int spin = 0; spin < 100000; spin++) continue;
        void *volatile scratch = style == 's' ? NULL : malloc(100);
        free(scratch);
        if (style == 'm') seep_mark("pass");
        usleep(1000);
    }
    return 0;
}
