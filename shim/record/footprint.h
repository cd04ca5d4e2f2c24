/* How much memory the allocator has taken from the system, in use or free; and how much the
 * shim has. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void footprint_start(bool glibc_allocator);

/* An allocator other than glibc's mapped or unmapped a range. */
void footprint_mapped(const void *start, size_t length);
void footprint_unmapped(const void *start, size_t length);

/* `may_lock` allows taking glibc's arena locks, so only a caller of malloc may set it. */
uint64_t footprint_bytes(bool may_lock);

/* The program moved the break itself, so that much of the main arena is not the allocator's. */
void footprint_foreign_break(intptr_t bytes);

/* What is resident of the shim's tables. */
uint64_t footprint_own_bytes(void);
/* The blocks in what the built-in allocators have mapped are not all recorded after all. */
void footprint_forget_built_in(void);
