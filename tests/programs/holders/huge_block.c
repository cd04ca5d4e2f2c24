/* Loses one untouched block that spans whole gigabytes of the address space. */
#include <stdlib.h>

static void *volatile block;

static __attribute__((noinline)) void lose(void) {
    block = malloc(2UL << 30);
    block = NULL;
}

int main(void) {
    lose();
    return 0;
}
