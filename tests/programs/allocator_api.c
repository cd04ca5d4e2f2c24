/* Keeps one block of 5000 bytes from each function that is named, which it finds as a plug-in
 * would. Usage: allocator_api NAME=ARGUMENTS... Each letter is an argument: Size, 1 for a count,
 * Alignment, 0, Text, Old block, Heap, or a Place that holds the old block and gets the new. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define SITE __attribute__((noinline, noipa)) static

typedef void *Function(size_t, size_t, size_t, size_t, size_t, size_t);

enum { SIZE = 5000 };

static char text[SIZE];

SITE void *old_block(void) {
    void *volatile block = malloc(10);
    return block;
}

SITE void *keep(const char *name, const char *letters, void *heap) {
    size_t given[6] = {0};
    void *place = NULL;
    for (size_t *next = given; *letters; letters++, next++) {
        if (*letters == 'S') *next = SIZE;
        if (*letters == '1') *next = 1;
        if (*letters == 'A') *next = 64;
        if (*letters == 'T') *next = (size_t)text;
        if (*letters == 'O') *next = (size_t)old_block();
        if (*letters == 'H') *next = (size_t)heap;
        if (*letters == 'P') *next = (size_t)&place;
    }
    Function *function = dlsym(RTLD_DEFAULT, name);
    void *volatile block = function(given[0], given[1], given[2], given[3], given[4], given[5]);
    return place ? place : block;
}

/* Prints nothing. NAME=ARGUMENTS=FREE then gives the block, or for `H` the heap, to FREE. */
int main(int count, char **arguments) {
    memset(text, 'x', SIZE - 1);
    Function *new_heap = dlsym(RTLD_DEFAULT, "mi_heap_new");
    void *heap = new_heap ? new_heap(0, 0, 0, 0, 0, 0) : NULL;
    for (int i = 1; i < count; i++) {
        const char *name = strsep(&arguments[i], "="), *letters = strsep(&arguments[i], "=");
        void *block = keep(name, letters, heap);
        Function *release = arguments[i] ? dlsym(RTLD_DEFAULT, arguments[i]) : NULL;
        if (release) release((size_t)(*letters == 'H' ? heap : block), SIZE, 8, 0, 0, 0);
    }
    return 0;
}
