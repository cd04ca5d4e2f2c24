/* Allocates for ever, for a Python thread that has let go of the GIL. */
#include <stdlib.h>

_Atomic int started;
void churn(void);

void churn(void) {
    free(malloc(100));
    started++;
    for (;;) free(malloc(100));
}
