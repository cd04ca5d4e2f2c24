/* Allocates for ever, for a Python thread that has let go of the GIL. */
#include <stdlib.h>

void churn(void);

void churn(void) {
    for (;;) free(malloc(100));
}
