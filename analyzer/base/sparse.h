/* An array indexed by trace IDs, whose memory follows the IDs in use and not the largest. */
#pragma once

#include "base/base.h"

enum { SPARSE_PAGE = 256 };

typedef struct {
    char **pages;
    uint32_t page_count;
} Sparse;

/* NULL if no element near `index` was ever asked for with sparse_slot. */
static inline void *sparse_find(const Sparse *array, size_t element_size, uint32_t index) {
    char *page = index / SPARSE_PAGE < array->page_count ? array->pages[index / SPARSE_PAGE] : NULL;
    return page ? page + index % SPARSE_PAGE * element_size : NULL;
}

/* Zeroed at first. */
void *sparse_slot(Sparse *array, size_t element_size, uint32_t index);
void sparse_clear(Sparse *array);
