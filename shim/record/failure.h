/* Notes an allocation that has failed for lack of memory, and waits for a snapshot of that moment.
 * These keep errno. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `size` is 0 if it is unknown. */
void record_host_failure(int domain, size_t size, void *frame);

typedef struct {
    int number;
    uint64_t free, total; /* bytes; both 0 if they are unknown */
} DeviceRoom;

void record_device_failure(int domain, DeviceRoom device, size_t size, void *frame);
