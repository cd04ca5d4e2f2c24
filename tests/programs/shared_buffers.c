/* A worker slowly fills a shared mapping, after using 20 MB of it at once. Its parent has a private
 * mapping too. A raw system call makes the shared one, so that only the kernel knows its size.
 * Usage: shared_buffers MEGABYTES_MAPPED */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AT_ONCE = 20 << 20, STEPS = 500, STEP = 32 << 10, PRIVATE = 128 << 20 };

int main(int count, char **arguments) {
    int access = PROT_READ | PROT_WRITE;
    char *buffers = (char *)syscall(SYS_mmap, NULL, strtoul(arguments[count - 1], NULL, 10) << 20,
                                    access, MAP_SHARED | MAP_ANONYMOUS, -1, 0L);
    if (mmap(NULL, PRIVATE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) return 1;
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
