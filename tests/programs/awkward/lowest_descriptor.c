/* Starts again with stdin and stderr closed. While a thread allocates, open must always give the
 * lowest free number, and a file that gets stderr's number must stay empty.
 * EXPECT: leak_without_stdio 1900
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

static volatile int passes;

LEAK(leak_without_stdio, 1900)

static void *allocate(void *unused) {
    for (; passes < 100; passes++) fill_rings();
    return unused;
}

int main(int count, char **arguments) {
    if (count == 1) {
        close(0), close(2);
        return execl(arguments[0], arguments[0], "again", NULL);
    }
    CHECK(open("/dev/null", O_RDONLY) == 0 && memfd_create("data", 0) == 2);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0);
    while (passes < 100) CHECK(close(0) == 0 && open("/dev/null", O_RDONLY) == 0);
    leak_without_stdio();
    CHECK(pthread_join(thread, NULL) == 0 && lseek(2, 0, SEEK_END) == 0);
    return say_ok();
}
