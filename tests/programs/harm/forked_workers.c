/* Two workers share their parent's 64 MiB, and keep 2 kB of their own for each request. Each prints
 * its ID, and when the input ends, the MiB that it has to itself. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PARTS = 1024, PART_SIZE = 65536, MOST_REPLIES = 4000, REPLY_SIZE = 2000 };

void *model[PARTS], *replies[MOST_REPLIES];

static long private_mib(void) {
    static const char name[] = "Private_Dirty:";
    char line[200];
    long kib = -1024;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, name, strlen(name)) == 0) kib = strtol(line + strlen(name), NULL, 10);
    return kib / 1024;
}

static int work(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for `seep attach`, where Yama is on */
    printf("%d\n", getpid()), fflush(stdout);
    for (int i = 0; !poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 2); i++) {
        void **reply = &replies[i % MOST_REPLIES];
        free(*reply);
        *reply = memset(malloc(REPLY_SIZE), 1, REPLY_SIZE);
    }
    return printf("%ld\n", private_mib()) < 0;
}

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (int i = 0; i < PARTS; i++) model[i] = memset(malloc(PART_SIZE), 1, PART_SIZE);
    for (int worker = 0; worker < 2; worker++)
        if (!fork()) return work();
    while (wait(NULL) > 0) continue;
}
