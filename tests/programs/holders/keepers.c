/* Ways to keep memory that a holder path has to see through. Usage: keepers MODE */
#include <seep.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static

typedef struct Link {
    struct Link *next;
    void *item;
} Link;

enum { ITERATIONS = 140 };

Link *history, **registry;
void *volatile cache[4000], **mapped_table;

SITE void *make_item(void) { return memset(malloc(5000), 1, 5000); }

SITE void append(Link **list, void *item) {
    Link *link = malloc(sizeof *link);
    *link = (Link){*list, item};
    *list = link;
}

SITE void make_registry(void) { registry = calloc(1, sizeof(Link *)); }

/* One stack makes both a large cache, which fills early, and a small leak. */
SITE void beside_a_cache(void) {
    for (int i = 0, made = 0; i < ITERATIONS; i++) {
        for (volatile int left = made < 4000 ? 1001 : 1; left--;) {
            void *item = make_item();
            if (left)
                cache[made++] = item;
            else
                append(&history, item);
        }
        seep_mark("step");
    }
}

/* The child's blocks hang from a block that it inherited. */
SITE void in_a_child(void) {
    make_registry();
    if (fork() == 0) {
        for (int i = 0; i < ITERATIONS; i++) {
            append(registry, make_item());
            seep_mark("step");
        }
        _exit(0);
    }
    wait(NULL);
}

SITE void *take_row(int index) {
    static char rows[ITERATIONS][100];
    seep_pool_alloc("rows", rows[index], sizeof rows[index]);
    return rows[index];
}

SITE void in_a_pool(void) {
    for (int i = 0; i < ITERATIONS; i++) {
        append(&history, take_row(i));
        seep_mark("step");
    }
}

SITE void in_a_mapping(void) {
    mapped_table = mmap(NULL, 1UL << 32, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (long i = 0; i < ITERATIONS; i++) {
        mapped_table[i << 20] = make_item();
        seep_mark("step");
    }
}

/* Without marks, and with no chance of a snapshot at exit. */
SITE void until_killed(void) {
    for (int i = 0; i < 1500; i++) {
        append(&history, make_item());
        usleep(1000);
    }
    raise(SIGKILL);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "cache")) beside_a_cache();
    if (!strcmp(mode, "child")) in_a_child();
    if (!strcmp(mode, "pool")) in_a_pool();
    if (!strcmp(mode, "mapping")) in_a_mapping();
    if (!strcmp(mode, "killed")) until_killed();
    return 0;
}
