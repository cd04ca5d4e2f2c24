/* Keeps its only pointers in a privately mapped file, as a runtime does in its saved image. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 1 << 30, ENTRIES = 100 };

int main(void) {
    int file = fileno(tmpfile());
    if (ftruncate(file, SIZE)) return 1;
    void *volatile *image = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    for (size_t i = 0; i < ENTRIES; i++) image[i * (SIZE / sizeof *image / ENTRIES)] = malloc(1000);
    return 0;
}
