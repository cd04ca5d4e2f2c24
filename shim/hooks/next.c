#include "hooks/next.h"

#include "base/symbols.h"
#include "hooks/hooks.h"

Next next;
static const struct link_map *libc;

/* RTLD_DEEPBIND plug-ins and dlsym(RTLD_NEXT) look past the shim and find libc. Pointing libc's
 * own symbol at the hook catches both, with no wrapper around dlopen. An interposer between the
 * shim and libc would look the hook up and loop, so its functions are left alone. */
static void stand_in_for_libc(const char *name) {
    const struct link_map *owner = object_at(symbol_next(name));
    bool whole_allocator = owner && symbol_in(owner, "mallctl") && !symbol_in(owner, "mmap");
    if ((owner == libc || whole_allocator) && symbol_first(name) == symbol_in(object_self(), name))
        symbol_redirect(libc, name, symbol_in(object_self(), name));
}

/* The shim's own calls must reach libc. What stands in between may be a fake clock, or a sanitizer
 * that is not ready yet because it is calling malloc as it starts. */
static void *past_interposers(const char *name) {
    static const char *const starts[] = {"str",  "stp",  "memc", "memm",
                                         "memp", "memr", "mems", "clock_gettime"};
    for (size_t i = 0; i < COUNT(starts); i++) {
        size_t same = 0;
        while (starts[i][same] && starts[i][same] == name[same]) same++;
        if (starts[i][same]) continue;
        void *own = symbol_in(libc, name);
        return own == symbol_first(name) ? NULL : own;
    }
    return NULL;
}

/* What follows libc in the list of a running program may be a plug-in's own, and go with it. */
void *next_for_all(const char *name) {
    void *definition = symbol_next(name);
    if (!definition || !object_came_late()) return definition;
    for (const struct link_map *object = object_at(definition); object; object = object->l_next)
        if (object == libc) return definition;
    return NULL;
}

void *next_or_hide(const char *name) {
    void *definition = next_for_all(name);
    if (!definition) symbol_redirect(object_self(), name, NULL);
    return definition;
}

void next_find(void) {
    if (next.found) return;
    next.found = true;
    libc = object_at(symbol_next("gnu_get_libc_version"));
#define FIND(name) next.name = symbol_next(#name);
#define FIND_OPTIONAL(name) next.name = next_or_hide(#name);
    ALLOCATOR_FUNCTIONS(FIND)
    SYSTEM_FUNCTIONS(FIND)
    NEWER_FUNCTIONS(FIND_OPTIONAL)
    OPTIONAL_SPAWNS(FIND_OPTIONAL)
    symbol_rebind_imports(object_self(), past_interposers);
    if (object_at(next.malloc) != libc) next.allocator = code_around(next.malloc);
    const struct link_map *first = object_at(symbol_first("malloc"));
    next.is_bypassed = object_came_late() ? first == object_program() : first != object_self();
    modules_start();
    cxx_find();
    mallocx_find();
    allocator_api_find();
    descriptor_hooks_find();

#define STAND_IN(name) stand_in_for_libc(#name);
    ALLOCATOR_FUNCTIONS(STAND_IN)
    STAND_IN(mmap)
    STAND_IN(mmap64)
    STAND_IN(munmap)
    STAND_IN(mremap)
    STAND_IN(mprotect)
    /* It must agree with the malloc that such a plug-in now gets. */
    if (symbol_in(libc, "malloc") == symbol_in(object_self(), "malloc"))
        symbol_redirect(libc, "malloc_usable_size", symbol_next("malloc_usable_size"));
}
