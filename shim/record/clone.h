/* Makes a copy-on-write copy of the process, which waits to be read and runs none of the program's
 * code.
 *
 * The program must not notice it. So a *go-between*, which shares the process's memory, gives up
 * its descriptors, forks the clone and ends. The clone is then no child of the program's, and holds
 * no pipe or lock of it. No fork handler runs, and no SIGCHLD comes. */
#pragma once

#include "snapshot_protocol.h"

/* Returns the clone's pid, or 0; and sets `sp` to an address below the caller's frame. Call with
 * signals blocked, in the one thread that has taken a grant. */
int clone_process(SnapshotCall *call);
