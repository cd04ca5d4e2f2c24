#include "process/pagemap.h"

#include <string.h>
#include <unistd.h>

void pagemap_load(Pagemap *map, uint64_t page, uint64_t end) {
    map->first = page, map->count = CLAMP(end - page, 1, PAGEMAP_WINDOW);
    size_t size = map->count * sizeof *map->entries;
    if (pread(map->file, map->entries, size, (off_t)(page * sizeof *map->entries)) == (ssize_t)size)
        return;
    memset(map->entries, 0, size);
    map->has_failed = true;
}
