/* Allocates until its address space runs out, frees it all, and goes on.
 * EXPECT: exhaust 0
 * EXPECT: leak_afterwards 640
 */
#define _GNU_SOURCE
#include "awkward.h"

#include <errno.h>
#include <sys/resource.h>

static void *blocks[1024];

SITE int exhaust(void) {
    int count = 0;
    while (count < 1024 && (blocks[count] = malloc(1 << 20))) count++;
    CHECK(errno == ENOMEM);
    return count;
}

LEAK(leak_afterwards, 640)

int main(void) {
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}) == 0);
    int count = exhaust();
    CHECK(count > 200 && count < 256);
    while (count) free(blocks[--count]);
    fill_rings();
    leak_afterwards();
    return say_ok();
}
