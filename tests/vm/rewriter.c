/* Fills 80% of 200 MiB, rewrites that all the time, and keeps a little of each request. */
#include <stdlib.h>
#include <string.h>

enum { ROWS = 160 << 8, ROW_SIZE = 4080, ROWS_PER_REQUEST = 128 };

char *volatile table[ROWS];
void *volatile journal;

int main(void) {
    for (int row = 0; row < ROWS; row++) table[row] = memset(malloc(ROW_SIZE), 1, ROW_SIZE);
    for (unsigned request = 0, row = 0;; request++) {
        for (int i = 0; i < ROWS_PER_REQUEST; i++)
            memset(table[row++ % ROWS], (int)request, ROW_SIZE);
        void **entry = calloc(1, 100);
        *entry = journal, journal = entry;
    }
}
