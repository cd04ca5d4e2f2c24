/* Another process's memory and its layout. */
#pragma once

#include "base/base.h"

typedef struct {
    uint64_t start, end, offset;
    bool readable, writable, executable, is_shared;
    bool is_device;                  /* reading it could move a GPU's memory, so it is never read */
    const char *path;                /* "" for anonymous memory */
    uint64_t dump_offset, dump_size; /* in a core file: where its first bytes are, and how many */
} Area;

/* The process's Areas, in order. */
GArray *memory_areas(int pid);
const Area *memory_area_at(const GArray *areas, uint64_t address);
/* Whether one of `areas` is the first thread's stack, or lies above a guard as another's does. */
bool memory_is_stack(const GArray *areas, const Area *area);

/* The way from here to the file that the process knows as `path`. */
const char *memory_path(int pid, const char *path);

/* For sorting TraceRanges by address. */
int memory_range_order(const void *a, const void *b);
/* Both are arrays of TraceRange, and the first is in order. Removes the second from it, and what is
 * then left in pieces of under `least` bytes. */
void memory_ranges_remove(GArray *ranges, GArray *removed, uint64_t least);

/* One address space. After an exec it stays the old one, which is gone.
 *
 * It is read through /proc/PID/mem. process_vm_readv would give the process its own copy of each
 * page that it shares with a fork. */
typedef struct {
    int file, pagemap;
    int error;           /* why it could not be opened, or 0 */
    bool is_gone;        /* a read has found that; later ones fail at once */
    const GArray *areas; /* only the readable ones that are no device's are read */
    bool is_core;        /* `file` is a core file */
} Memory;

Memory memory_open(int pid, const GArray *areas);
void memory_close(Memory *memory);
bool memory_read(Memory *memory, uint64_t address, void *out, size_t size);
/* Looks once more. If it is not gone, then it was not during any earlier read. */
bool memory_is_gone(Memory *memory);

/* Reads ranges in rising order through one buffer, so that many small blocks cost few calls. */
typedef struct {
    Memory *memory;
    uint64_t start, end;
    uint64_t *words;
    uint64_t untouched_start, untouched_end; /* the last run of pages that was skipped */
} Window;

Window window_open(Memory *memory);
void window_close(Window *window);

/* Points `words` at the words from `address`, a multiple of 8, and returns how many there are
 * before `end`; at least one. `words` is NULL for a stretch that is unreadable or never touched.
 * `wanted_end` is how far the caller will read soon. */
size_t window_words(Window *window, uint64_t address, uint64_t end, uint64_t wanted_end,
                    const uint64_t **words);

/* Reads single words in any order, and keeps the pages that they were on. */
enum { CACHED_PAGE = 4096, CACHED_PAGES = 2048 };

typedef struct {
    Memory *memory;
    uint64_t starts[CACHED_PAGES], words[CACHED_PAGES][CACHED_PAGE / 8];
} Pages;

/* Free it with g_free. */
Pages *pages_new(Memory *memory);
void pages_load(Pages *pages, uint64_t address);

/* The aligned word that holds `address`, or 0 if it cannot be read. */
static inline uint64_t pages_word(Pages *pages, uint64_t address) {
    size_t slot = address / CACHED_PAGE % CACHED_PAGES;
    if (pages->starts[slot] != address - address % CACHED_PAGE) pages_load(pages, address);
    return pages->words[slot][address % CACHED_PAGE / 8];
}

/* A number of 1, 2 or 4 bytes, aligned to its size. */
static inline uint32_t pages_number(Pages *pages, uint64_t address, int size) {
    return pages_word(pages, address) >> address % 8 * 8 & ((UINT64_C(1) << 8 * size) - 1);
}
