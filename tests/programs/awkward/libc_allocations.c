/* Blocks that libc makes or moves for it, and frees that libc does for it.
 * EXPECT: leak_strdup 6
 * EXPECT: leak_asprintf 4
 * EXPECT: given_to_getline 0
 * EXPECT: opened_and_closed 0
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <dirent.h>
#include <string.h>

static const char *volatile word = "hello";

SITE void leak_strdup(void) { KEEP(strdup(word)); }

SITE void leak_asprintf(void) {
    char *text;
    CHECK(asprintf(&text, "%.3s", word) == 3);
}

SITE void given_to_getline(void) {
    size_t size = 2;
    char *line = malloc(size);
    FILE *file = fopen("/proc/self/stat", "r");
    CHECK(getline(&line, &size, file) > 2 && fclose(file) == 0);
    free(line);
}

SITE void opened_and_closed(void) { CHECK(closedir(opendir("/")) == 0); }

int main(void) {
    leak_strdup();
    leak_asprintf();
    given_to_getline();
    opened_and_closed();
    return say_ok();
}
