/* Appends to a list that `oldest` keeps. `cursor` points into its middle, and `newest` to its end.
 * It also makes 3 brief blocks in each of 2,000 passes. */
#include <stdlib.h>
#include <unistd.h>

typedef struct Entry {
    struct Entry *next;
    char text[200];
} Entry;

Entry *newest, *cursor, *oldest;

static __attribute__((noinline)) void append(void) {
    Entry *entry = calloc(1, sizeof *entry);
    *(newest ? &newest->next : &oldest) = entry;
    newest = entry;
}

static __attribute__((noinline)) void scratch(void) {
    void *volatile block = malloc(100);
    free(block);
}

int main(void) {
    for (int pass = 0; pass < 2000; pass++, usleep(400)) {
        append();
        if (pass % 8 == 0) cursor = cursor ? cursor->next : oldest;
        for (volatile int i = 0; i < 3; i++) scratch();
    }
}
