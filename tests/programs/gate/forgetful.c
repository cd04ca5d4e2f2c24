/* Loses 100 MB, says so, and then works until its input ends. With an argument it loses 100 bytes
 * in each pass too. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile last;

int main(int argc, char **argv) {
    (void)argv;
    for (int i = 0; i < 1000; i++) last = malloc(100000);
    puts("ready");
    fflush(stdout);
    while (poll(&(struct pollfd){0, POLLIN}, 1, 1) == 0) {
        for (int i = 0; i < 50; i++) free(last = malloc(64));
        if (argc > 1) last = malloc(100);
    }
    return 0;
}
