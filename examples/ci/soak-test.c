/* Stands for your program in the CI examples: it repeats one piece of work, and marks each pass.
 * With LEAK set in the environment it forgets a free, which shows what a failure looks like. */
#include <seep.h>
#include <stdio.h>
#include <stdlib.h>

char *last_reply;

static void answer(int request) {
    if (!getenv("LEAK")) free(last_reply);
    last_reply = malloc(64);
    snprintf(last_reply, 64, "reply %d", request);
}

int main(void) {
    for (int request = 0; request < 200; request++) {
        answer(request);
        seep_mark("request");
    }
    free(last_reply);
    return 0;
}
