/* Which frameworks' pools hide their blocks.
 *
 * A report knows such a pool by the memory that it takes from the driver. But it may take all of it
 * before `seep attach` comes, or during an earlier attach. So a shim that waits keeps that count
 * itself, and tells each new trace. */
#pragma once

#include "frameworks.h"

#include <stddef.h>
#include <stdint.h>

typedef struct Pool Pool;

/* A block of device memory has come from the driver. `frame` is the hook's. Returns the pool that
 * took it, or NULL. */
Pool *pool_taking(void *frame);
/* Ignores NULL. */
void pool_give_back(Pool *pool);

/* A hook has been told of a block in this domain. */
void pools_hear(enum domain_row domain);

/* A bit for each framework that keeps memory in a pool, and has told of no block in it. */
uint16_t pools_hidden(void);

/* A pool has refused a request for a CUDA device, which is the current one if it is -1. */
void cuda_pool_failed(enum domain_row pool, int device, size_t size, void *frame);
