/* As a library, a simulated allocator that has its own strdup, strndup and realpath, as mimalloc 3
 * does. As a program, it loses a block from each in every pass. */
#include <seep.h>
#include <stdlib.h>
#include <string.h>

#ifdef LIBRARY
void *__libc_malloc(size_t size); // NOLINT
void __libc_free(void *block);    // NOLINT

void *malloc(size_t size) { return __libc_malloc(size); }
void free(void *block) { __libc_free(block); }

char *strndup(const char *text, size_t most) {
    size_t length = strnlen(text, most);
    char *copy = __libc_malloc(length + 1);
    copy[length] = 0;
    return memcpy(copy, text, length);
}

char *strdup(const char *text) { return strndup(text, strlen(text)); }
char *realpath(const char *path, char *given) { return given ? given : strndup(path, 999); }
#else
static char text[20000];

int main(void) {
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < 50; i++, seep_mark(NULL)) {
        char *volatile lost[] = {strdup(text), strndup(text, 99), realpath(text, NULL),
                                 realpath(text, text)};
        (void)lost;
    }
    return 0;
}
#endif
