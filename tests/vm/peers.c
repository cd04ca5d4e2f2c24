/* peers named|unnamed|exec: leaks, beside a child that tries to read it for each line of input, and
 * answers "yes" or "no". `named` makes the child its ptracer, and `exec` then starts again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

void *volatile kept;

static void answer(void) {
    char path[64], line[16];
    snprintf(path, sizeof path, "/proc/%d/mem", getppid());
    while (fgets(line, sizeof line, stdin)) {
        FILE *memory = fopen(path, "r");
        puts(memory ? "yes" : "no"), fflush(stdout);
        if (memory) fclose(memory);
    }
    _exit(0);
}

int main(int count, char **arguments) {
    if (count > 1) {
        int peer = fork();
        if (!peer) answer();
        if (strcmp(arguments[1], "unnamed") != 0 && prctl(PR_SET_PTRACER, peer)) return 1;
        if (strcmp(arguments[1], "exec") == 0) execl(arguments[0], arguments[0], NULL);
    }
    puts("ready"), fflush(stdout);
    for (;; usleep(1000)) {
        void **block = calloc(1, 1000);
        *block = kept, kept = block;
    }
}
