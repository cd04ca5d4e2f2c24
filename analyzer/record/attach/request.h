/* seep's side of attach_protocol.h. */
#pragma once

#include "record/attach/listener.h"

void request_wake(const Target *target);
/* Calls the process to the listener, and changes its wake flag. */
void request_post(const Target *target, const Listener *listener, uint64_t secret);

typedef struct {
    const char *path;
    int file; /* has the lock that keeps the shim recording */
} OpenTrace;

/* Makes an image's file in `folder`, and hands it to the shim at the end of `link` with seep's own
 * SEEP_ variables. Returns NULL once that records, or else the cause and the remedy. */
const char *request_give_setup(const Target *target, int link, uint64_t secret, const char *folder,
                               OpenTrace *open_trace);
