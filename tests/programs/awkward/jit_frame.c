/* Allocates below generated x86-64 code that has no unwind information and uses the frame pointer
 * register for data. On other processors it calls the function directly.
 * EXPECT: leak_below_jit 4400
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

SITE void leak_below_jit(void) { KEEP(malloc(88)); }

int main(void) {
#ifdef __x86_64__
    /* push rbp; mov rbp, rsi; call rdi; pop rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3};
    char *m = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(m != MAP_FAILED);
    for (int i = 0; i < 5; i++) memcpy(m + 64 * i, code, sizeof code);
    CHECK(mprotect(m, 4096, PROT_READ | PROT_EXEC) == 0 &&
          mprotect(m + 4096, 4096, PROT_NONE) == 0);
    void *ring[2] = {ring, m + 6};
    void *data[5] = {NULL, (void *)24, m + 4096, ring, (void *)-8L};
    for (int i = 0; i < 50; i++)
        ((void (*)(void (*)(void), void *))(m + 64 * (i % 5)))(leak_below_jit, data[i % 5]);
#else
    for (int i = 0; i < 50; i++) leak_below_jit();
#endif
    puts("ok");
    return 0;
}
