/* A worker slowly fills a shared mapping that its parent made, after using 20 MB of it at once.
 * Usage: shared_buffers MEGABYTES_MAPPED */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AT_ONCE = 20 << 20, STEPS = 500, STEP = 32 << 10 };

int main(int count, char **arguments) {
    char *buffers = mmap(NULL, strtoul(arguments[count - 1], NULL, 10) << 20,
                         PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork()) return wait(NULL) < 0;
    memset(buffers, 1, AT_ONCE);
    for (size_t i = 0; i < STEPS; i++) {
        memset(buffers + AT_ONCE + i * STEP, 1, STEP);
        void *volatile scratch = malloc(100);
        free(scratch);
        usleep(3000);
    }
    return 0;
}
