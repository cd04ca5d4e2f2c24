/* Stage: what the shim uses in place of libc, which may not be ready, or may be what called it.
 *
 * In:  the kernel, the loader's list of objects, and the environment.
 * Out: system calls and memory (sys.h), descriptors that stay out of the program's way
 *      (descriptor.h), symbols (symbols.h), ticks (clock.h), the SEEP_ variables (config.h),
 *      and the word by which `seep attach` calls (wake_flag.h). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if !defined(__LP64__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "seep runs only on x86-64 and aarch64"
#elif !defined(__GLIBC__) || __GLIBC_MINOR__ < 28
#error "seep needs glibc 2.28 or later"
#endif

#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define SLOW_PATH __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define FETCH_ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_ACQ_REL)
#define SWAP_IF(place, expected, value) __sync_bool_compare_and_swap(&(place), expected, value)

/* State that belongs to one process. The kernel zeroes it in the child of any fork, even a raw
 * clone that runs no handlers, so a child can never write to its parent's trace. */
#define PER_PROCESS __attribute__((section(".bss.process")))
/* State that belongs to one trace file. It is also zeroed when `seep attach` lets go. */
#define PER_IMAGE __attribute__((section(".bss.image")))
