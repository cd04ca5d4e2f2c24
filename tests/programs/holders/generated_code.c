/* Keeps its only pointers in machine code, unaligned, as a JIT compiler does. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ENTRIES = 100, INSTRUCTION = 11 };

int main(void) {
    char *code =
        mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < ENTRIES; i++) {
        void *entry = malloc(1000);
        memcpy(code + i * INSTRUCTION, &entry, sizeof entry);
    }
    return 0;
}
