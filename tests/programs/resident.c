/* Resident memory that is not the heap's. Usage: resident files|static|mapped */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEPS = 100, STEP = 1 << 20 };

static char data[STEPS * STEP];

int main(int count, char **arguments) {
    char *area = data, kind = *arguments[count - 1];
    int file = memfd_create("data", 0);
    if (ftruncate(file, sizeof data) != 0) return 1;
    if (kind != 's')
        area = mmap(NULL, sizeof data, PROT_READ | PROT_WRITE,
                    kind == 'f' ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, kind == 'f' ? file : -1,
                    0);
    if (kind == 'm') memset(area, 1, sizeof data);
    for (size_t i = 0; i < STEPS; i++) {
        memset(area + i * STEP, 1, STEP);
        void *volatile scratch = malloc(100);
        free(scratch);
        usleep(8000);
    }
    return area[5] != 1;
}
