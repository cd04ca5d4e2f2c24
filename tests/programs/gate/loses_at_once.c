/* Loses three blocks and a list, and ends. With an argument, it fills a table, works for a while,
 * and drops the table at its end. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static

enum { ROWS = 300 };

static void *volatile last;

SITE void lose_three(void) {
    for (volatile int i = 0; i < 3; i++) last = malloc(100);
}

SITE void lose_list(void) {
    last = NULL;
    for (volatile int i = 0; i < 10; i++) {
        void **node = calloc(1, 16);
        *node = last, last = node;
    }
}

SITE void drop_table(void) {
    void *volatile *table = calloc(ROWS, sizeof *table);
    for (volatile int i = 0; i < 4 * ROWS; i++, usleep(200)) {
        if (i < ROWS) table[i] = calloc(1, 1000);
        free(last = malloc(50));
    }
    for (int i = 0; i < ROWS; i++) table[i] = NULL;
    free((void *)table);
}

/* A stale pointer on the stack would keep a block. */
SITE void wipe_stack(void) {
    char junk[1 << 14];
    explicit_bzero(junk, sizeof junk);
}

int main(int argc, __attribute__((unused)) char **argv) {
    if (argc > 1)
        drop_table();
    else
        lose_three(), lose_list();
    last = NULL;
    wipe_stack();
    return 0;
}
