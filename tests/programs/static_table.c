/* A library that keeps each new block in static data: in an array, or in a list. */
#include <stdlib.h>

void keep(int number, int in_list);

static void *volatile table[1 << 14];
static void *volatile list;

void keep(int number, int in_list) {
    void **block = calloc(1, 2000);
    if (in_list)
        *block = list, list = block;
    else
        table[number] = block;
}
