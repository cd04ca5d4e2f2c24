/* Finds the loaded object that holds an address, without a lock. A hook may run in a signal
 * handler, or in the child of a fork, where the lock of dl_iterate_phdr may never open. */
#pragma once

#include "base/libc.h"

/* Fills in the object's bounds, its link map and its unwind index. The object must stay loaded
 * during the call, as one does whose code is on the caller's stack. */
bool object_around(const void *address, struct dl_find_object *found);
