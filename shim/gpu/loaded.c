#include "gpu/loaded.h"

#include "base/sys.h"

typedef struct {
    const struct link_map *after;
    const char *name;
    void *found;
} Search;

/* dl_iterate_phdr is only here to keep the list still, so its first visit does all the work. */
static int search_list(struct dl_phdr_info *info, size_t size, void *data) {
    (void)info, (void)size;
    Search *search = data;
    search->found = symbol_from(search->after->l_next, search->name);
    return 1;
}

void *loaded_after(const struct link_map *object, const char *name) {
    Search search = {object, name, NULL};
    dl_iterate_phdr(search_list, &search);
    return search.found;
}

void *loaded_next(const char *name, void **cache) {
    void *found = LOAD(*cache);
    const struct link_map *library = object_at(found);
    if (library && symbol_in(library, name) == found) return found;
    found = object_came_late() ? loaded_after(object_program(), name) : NULL;
    if (!found || object_at(found) == object_self()) found = loaded_after(object_self(), name);
    STORE(*cache, found);
    return found;
}
