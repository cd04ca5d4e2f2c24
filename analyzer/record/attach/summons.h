/* seep's side of attach_protocol.h. */
#pragma once

#include "record/attach/door.h"

void summons_ring(const Target *target);
/* Calls the process to the door, and rings. */
void summons_post(const Target *target, const Door *door, uint64_t secret);

typedef struct {
    const char *path;
    int file; /* has the lock that keeps the shim recording */
} Commission;

/* Makes an image's file in `folder`, and hands it to the shim at the end of `link` with seep's own
 * SEEP_ variables. Returns NULL once that records, or else the cause and the remedy. */
const char *summons_give_order(const Target *target, int link, uint64_t secret, const char *folder,
                               Commission *commission);
