#include "base/sparse.h"

#include <string.h>

void *sparse_slot(Sparse *array, size_t element_size, uint32_t index) {
    uint32_t page = index / SPARSE_PAGE;
    if (page >= array->page_count) {
        uint32_t count = MAX(page + 1, 2 * array->page_count);
        array->pages = g_renew(char *, array->pages, count);
        memset(array->pages + array->page_count, 0, (count - array->page_count) * sizeof(char *));
        array->page_count = count;
    }
    if (!array->pages[page]) array->pages[page] = g_malloc0(SPARSE_PAGE * element_size);
    return sparse_find(array, element_size, index);
}

void sparse_clear(Sparse *array) {
    for (uint32_t page = 0; page < array->page_count; page++) g_free(array->pages[page]);
    g_free(array->pages);
    *array = (Sparse){0};
}
