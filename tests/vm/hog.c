/* Takes memory until it is killed. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STEP = 1 << 20 };

void *volatile last;

int main(void) {
    for (;; usleep(10000)) last = memset(malloc(STEP), 1, STEP);
}
