/* Two pools inside one heap block. One never gets a slot back; the other always does. */
#include <seep.h>
#include <stdlib.h>

#define SITE __attribute__((noinline, noipa)) static void

SITE take_row(char *slot) {
    seep_pool_alloc("rows", slot, 300);
    __asm__ volatile("");
}

SITE borrow_buffer(char *slot) {
    seep_pool_alloc("buffers", slot, 5000);
    seep_pool_free("buffers", slot);
}

int main(void) {
    char *arena = malloc(1 << 20);
    for (size_t i = 0; i < 100; i++) {
        take_row(arena + 300 * i);
        borrow_buffer(arena); /* the address of a live row, and of the heap block */
        seep_pool_free("rows", arena + 1);
        seep_pool_alloc("rows", NULL, 300);
        seep_mark(NULL);
    }
    return 0;
}
