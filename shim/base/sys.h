/* What the shim may ask of the system. Nothing here allocates from the heap, takes a lock, changes
 * errno or is a cancellation point. */
#pragma once

#include "base/base.h"
#include "shim_calls.h"
#include "trace_format.h"

/* A system call of shim_calls.h. Returns its result, or minus the error number: ENOSYS if a seccomp
 * filter forbids it, or may. */
#define sys(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(name, a, b, c, d, e, f, ...)               \
    sys_call(SYS_##name, (enum shim_need)SHIM_NEED_OF_##name, \
             (long[]){(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)})
long sys_call(long number, enum shim_need need, const long arguments[static 6]);

/* Notes any unknown seccomp filter (seccomp.h). Call before an optional call can be made. */
void sys_look_for_filters(void);

/* Zeroed memory that a fork copies, or NULL. */
void *sys_memory(size_t size);
/* The same, but a snapshot knows that it is the shim's. */
void *sys_listed_memory(size_t size);
/* Listed memory that is zero again after a fork, or NULL. */
void *sys_image_memory(size_t size);
void sys_free_image_memory(void *memory, size_t size);

/* The listed memory. The function returns false past the last. */
extern TraceOwnMemory sys_own_memory;
bool sys_image_memory_at(uint32_t index, TraceRange *own);

/* Zeroes private memory, and gives its whole pages back. */
void sys_zero(void *start, size_t size);

/* The process that the shim's state belongs to; 0 until it has started there. */
extern int sys_own_pid;
/* Whether the caller is the child of a vfork, which runs in its parent's memory. */
bool sys_is_borrowed(void);

/* Blocks signals until the scope ends, so that no handler can jump out of it. */
#define WITHOUT_SIGNALS \
    __attribute__((cleanup(sys_restore_signals), unused)) uint64_t own_mask = sys_block_signals()
uint64_t sys_block_signals(void);
void sys_restore_signals(const uint64_t *mask);

/* Sleeps for so long, or less if a signal comes. With a `word`, which may be in shared memory, it
 * sleeps only while that has `value`, and sys_wake ends the sleep. */
void sys_sleep(uint64_t nanoseconds, const uint32_t *word, uint32_t value);
void sys_wake(const uint32_t *word);

size_t sys_page_size(void);
/* `size`, rounded up to whole pages. */
size_t sys_whole_pages(size_t size);
bool sys_readable(uintptr_t address);

bool sys_exists(const char *path);
/* Reads the start of a small file as a string. Returns false if it cannot. */
bool sys_read_file(const char *path, char *text, size_t capacity);

/* Joins strings, up to a NULL, into `out`. Returns false if they were cut to fit. */
bool text_join(char *out, size_t capacity, ...) __attribute__((sentinel));
/* Whether the first `length` bytes of `text` end with `end`. */
bool text_ends_with(const char *text, size_t length, const char *end);
/* Writes `value` in decimal, and returns where in `buffer` it starts. */
const char *text_number(char buffer[static 24], uint64_t value);

/* Prints "seep: WHAT: DETAIL" on the program's stderr, if that is still the one it started with. */
void sys_warn(const char *what, const char *detail);
void sys_remember_stderr(void);
