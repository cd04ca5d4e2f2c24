/* The errands that seep gives to a process. */
#pragma once

#include "attach/door.h"

/* Has it load the shim at `path`, which then sleeps. Returns NULL, or the cause and the remedy. */
const char *load_shim(Target *target, const Door *door, const char *path);

/* Has its shim listen to the bell, as a hook would. Returns as borrow_thread does. */
const char *load_nudge(const Target *target, double patience);
