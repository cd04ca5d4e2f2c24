/* Optional calls from a traced program to seep. There is nothing to link: without libseep.so in
 * the process, each call is one test and does nothing. */
#ifndef SEEP_H
#define SEEP_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One iteration ended. `label` may be NULL; its first 64 bytes are copied. */
void seep_mark(const char *label) __attribute__((weak, visibility("default")));

/* A custom allocator handed out or took back `block`, counted in the domain "pool.POOL". */
void seep_pool_alloc(const char *pool, void *block, size_t size)
    __attribute__((weak, visibility("default")));
void seep_pool_free(const char *pool, void *block) __attribute__((weak, visibility("default")));

#ifdef __cplusplus
}
#endif

#if defined(__x86_64__) && defined(__LP64__) && !defined(__PIC__)
/* Position-dependent code would have the linker fix a weak symbol at zero, so ask the GOT. */
#define SEEP_ADDRESS_(name)                                                                     \
    __extension__({                                                                             \
        __typeof__(name) *seep_address_;                                                        \
        __asm__(".weak " #name "\n\tmovq " #name "@GOTPCREL(%%rip), %0" : "=r"(seep_address_)); \
        seep_address_;                                                                          \
    })
#else
#define SEEP_ADDRESS_(name) (&name)
#endif

#define SEEP_CALL_(name, ...) (SEEP_ADDRESS_(name) ? SEEP_ADDRESS_(name)(__VA_ARGS__) : (void)0)
#define seep_mark(label) SEEP_CALL_(seep_mark, label)
#define seep_pool_alloc(pool, block, size) SEEP_CALL_(seep_pool_alloc, pool, block, size)
#define seep_pool_free(pool, block) SEEP_CALL_(seep_pool_free, pool, block)

#endif
