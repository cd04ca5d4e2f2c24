/* A program with a bump allocator built in. It replaces malloc. */
#include <stdlib.h>
#include <string.h>

#define SITE __attribute__((noinline, noipa))

static _Alignas(16) char arena[1 << 20];
static size_t used;

static void *bump(size_t size) { return arena + (used += (size + 15) & -16) - ((size + 15) & -16); }

SITE void *calloc(size_t count, size_t size) { return bump(count * size); }
SITE void *realloc(void *old, size_t size) {
    return old ? memmove(bump(size), old, size) : bump(size);
}
SITE void free(void *block) { (void)block; }

SITE void *malloc(size_t size) { return bump(size); }

int main(void) {
    char *volatile copy = strdup("text");
    return !malloc(5000) || !copy;
}
