/* Goes straight from a burst of calls to a pause and back, so that a clock which is read too seldom
 * would put some calls on the wrong side. It holds 100,000 bytes in the first pause and none in
 * the second. */
#include <stdlib.h>
#include <unistd.h>

static void *volatile blocks[1000];

__attribute__((noinline, noipa)) static void hold(void) {
    for (int i = 0; i < 1000; i++) blocks[i] = malloc(100);
}

static void drop(void) {
    for (int i = 1000; i--;) free(blocks[i]);
}

int main(void) {
    for (int round = 0; round < 5; round++) hold(), drop();
    hold();
    usleep(400000);
    drop();
    usleep(400000);
    hold();
    return 0;
}
