/* Stage: makes records. Every hook comes down to acquiring or releasing a block in a domain.
 *
 * In:  a block's key and size, its domain, and the hook's frame; marks; children.
 * Out: stamped records that name their sites, and notes, in the thread's ring. Now and then a
 *      sample of resident memory goes with them (resident.h), or a wish for a snapshot
 * (schedule.h).
 *
 * Record an acquire after the real call and a release before it, so that stamps order the reuse of
 * an address across threads. These take no lock, keep errno, and work in signal handlers. */
#pragma once

#include "trace/domain_names.h"
#include "trace/trace.h"
#include "trace_format.h"

/* Where a stack starts: the frame of the hook that the program called. */
#define HOOK_FRAME __builtin_frame_address(0)
/* Goes after a hook's last call, if that takes its frame: a tail call would give the frame up. */
#define KEEP_FRAME() __asm__ volatile("")

/* ---- The heap, which is sampled and folded ---- */

void record_heap_acquire(void *block, size_t size, enum trace_call call, void *frame);
void record_heap_release(void *block);

typedef struct {
    void *block;
    TraceRecord *paired;
    uint32_t flag_value; /* the wake flag's; after a change, `paired` may be in a trace that has
                            been closed */
    bool recorded;
} HeapMove;

/* realloc: begin before the real call; then undo if it failed, or else acquire the result. */
HeapMove record_heap_move(void *block, size_t new_size);
void record_heap_undo(const HeapMove *move);

/* ---- Other domains, which are exact ---- */

/* The number of a row of domains.h, or NO_DOMAIN past the limit. `member` completes the name of a
 * family, and is "" for any other row. Numbers stay valid in a fork. */
int record_domain(enum domain_row row, const char *member);

/* These two ignore NO_DOMAIN. Acquiring a key that is live replaces it. `device` is -1 for none,
 * and `size` is left out where the domain counts handles. */
void record_acquire(int domain, int device, uintptr_t key, size_t size, void *frame);
/* An unknown key is ignored. */
void record_release(int domain, uintptr_t key);
/* Takes back this thread's last release in `domain`, because the real call failed. */
void record_undo(int domain, uintptr_t key);

/* The same with an earlier stamp, from record_stamp. A handle keeps the `size` that is given here.
 */
uint64_t record_stamp(void);
void record_acquire_at(int domain, uint64_t ticks, uintptr_t key, size_t size, void *frame);
void record_release_at(int domain, uint64_t ticks, uintptr_t key);

/* A new range in another domain than mmap. It is unmapped as one of those is. */
void record_mapping(int domain, const void *start, size_t length, void *frame);
/* An event on a range of the mmap domain. `ticks` is 0 for now, or a stamp from before the real
 * call. `frame` is NULL for events that need no stack. */
void record_range(enum trace_op op, uint64_t ticks, const void *start, size_t length,
                  enum trace_call call, void *frame);

/* ---- Notes ---- */

void record_mark(const char *label);
void record_child(enum trace_note kind, int pid, int outcome);
