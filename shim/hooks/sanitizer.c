/* AddressSanitizer ends a program whose first library is not its own run-time. The shim only passes
 * calls on to it, so that check is turned off. A program's own definition still comes first. */
#include "base/sys.h"

EXPORT const char *__asan_default_options(void);

const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
