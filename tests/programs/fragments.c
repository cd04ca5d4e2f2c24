/* fragments holes|pinned|fixed: keeps little alive, and much resident.
 *   holes   shrinks each pair of buffers to messages, which leaves a hole between them
 *   pinned  frees its rows, but keeps the tag that it made after each
 *   fixed   frees each buffer
 * It prints the bytes that malloc_trim gives back at the end, if TRIM is set. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static

enum { REQUESTS = 900, BUFFER = 80000, MESSAGE = 40, ROWS = 40000, ROW = 2000 };

static void *messages[2 * REQUESTS], *rows[ROWS], *volatile tags[ROWS];

SITE void *filled(size_t size) { return memset(malloc(size), 1, size); }

SITE void keep_message(int index, void *buffer) {
    messages[index] = realloc(buffer, MESSAGE); /* the message */
}

SITE void tag_row(int index) { tags[index] = malloc(24); /* the pin */ }

static long resident(void) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file)) abort();
    fclose(file);
    return strtol(strchr(line, ' '), NULL, 10) * getpagesize();
}

int main(int count, char **arguments) {
    const char *mode = arguments[count - 1];
    for (int i = 0; i < ROWS && strcmp(mode, "pinned") == 0; i++) rows[i] = filled(ROW), tag_row(i);
    for (int i = 0; i < ROWS; i++) free(rows[i]);
    for (int i = 0; i < REQUESTS; i++, usleep(1000)) {
        void *first = filled(BUFFER), *second = filled(BUFFER);
        if (strcmp(mode, "holes") == 0)
            keep_message(2 * i, first), keep_message(2 * i + 1, second);
        else
            free(first), free(second);
    }
    long before = resident();
    if (getenv("TRIM")) malloc_trim(0), printf("%ld\n", before - resident());
    return !messages[0] && !*mode;
}
