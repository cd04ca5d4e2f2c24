/* Overflows its stack while allocating. The handler has 2 KiB to spare, and calls _exit.
 * EXPECT: leak_before_overflow 2600
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

LEAK(leak_before_overflow, 2600)

static void on_overflow(int signal) { _exit(signal != SIGSEGV || say_ok()); }

SITE void recurse(int depth) {
    void *block = malloc(16);
    KEEP(block);
    free(block);
    if (depth >= 0) recurse(depth + 1);
    KEEP(0);
}

int main(void) {
    size_t size = sysconf(_SC_MINSIGSTKSZ) + 2048;
    char *area =
        mmap(NULL, 65536 + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(area, 65536, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = area + 65536, .ss_size = size}, NULL) == 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_overflow, .sa_flags = SA_ONSTACK},
              NULL);
    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20}) == 0);
    /* Binding a function on its first call takes more stack than the handler has. */
    CHECK(write(STDOUT_FILENO, "", 0) == 0);
    pid_t child = vfork();
    if (child == 0) _exit(0);
    wait_for_success(child);
    leak_before_overflow();
    recurse(0);
    return 1;
}
