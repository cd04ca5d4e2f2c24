/* Does for a shim that came late what the loader does for a preloaded one.
 *
 * Each hooked function's own symbol is pointed at the hook, which catches lazy binding and every
 * library that is loaded later. Then each slot that already has the function's address gets the
 * hook's. Going by the address leaves alone a library that has bound the name to something else. */
#include "hooks/hooks.h"

#include "base/symbols.h"
#include "hooks/next.h"
#include "trace/trace.h"

enum { SLOT_BITS = 10 }; /* some times the number of hooks */

typedef struct {
    void *real, *hook;
} Binding;

static Binding bindings[1 << SLOT_BITS];
static bool has_failed;

static Binding *binding_for(const void *real) {
    size_t slot = (uintptr_t)real * TRACE_MIXER >> (64 - SLOT_BITS);
    while (bindings[slot].real && bindings[slot].real != real) slot = (slot + 1) % COUNT(bindings);
    return &bindings[slot];
}

static bool (*is_bound_by_name)(const char *name);

/* A program's own definition would come before a preloaded shim's too. */
static void redirect(const char *name, void *hook) {
    void *real = is_bound_by_name(name) ? NULL : next_for_all(name);
    if (!real || symbol_in(object_program(), name)) return;
    *binding_for(real) = (Binding){real, hook};
    symbol_redirect(object_at(real), name, hook);
    has_failed |= symbol_first(name) != hook;
}

/* The allocator's calls to itself must stay so, or a block would count twice. */
static void rebind(const struct dl_phdr_info *object, void **place) {
    const Binding *binding = binding_for(*place);
    if (binding->hook &&
        !(code_holds(&next.allocator, place) && code_holds(&next.allocator, binding->real)))
        has_failed |= !segments_store(object, place, binding->hook);
}

/* The loader keeps the addresses of malloc and free in variables of its own. */
static void rebind_loader(const struct dl_phdr_info *loader) {
    for (int i = 0; i < loader->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loader->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
        uintptr_t start = loader->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        for (void **word = (void **)((start + 7) & ~7UL); (uintptr_t)(word + 1) <= end; word++)
            rebind(loader, word);
    }
}

/* The hook that a slot gets by its name, or NULL. A weak import of a driver that is absent must
 * stay NULL. So must those of seep.h's pools: a loop that is running has read them already, and
 * half of a pool's calls would look like a leak. */
static void *hook_by_name(const Import *import) {
    bool is_wanted = is_bound_by_name(import->name) ? *import->place != NULL
                                                    : same_name(import->name, "seep_mark");
    return is_wanted && !import->is_own ? symbol_in(object_self(), import->name) : NULL;
}

/* Calls come first: code that finds a weak function's address set will call it at once. */
static void rebind_object(const struct dl_phdr_info *object) {
    if (code_holds(&loader_code, object->dlpi_phdr)) return rebind_loader(object);
    for (ImportKind kind = IMPORTED_CALLS; kind <= IMPORTED_DATA; kind++) {
        Imports imports = segments_imports(object, kind);
        for (Import import; imports_next(&imports, &import);) {
            if (!import.is_address || import.is_variable) continue;
            void *hook = hook_by_name(&import);
            if (hook)
                has_failed |= !segments_store(object, import.place, hook);
            else
                rebind(object, import.place);
        }
    }
}

typedef struct {
    size_t count;
    struct dl_phdr_info all[TRACE_MAX_MODULES];
} Objects;

/* It only copies, as a child that is forked meanwhile is left with the loader's list locked. */
static int list_object(struct dl_phdr_info *object, size_t size, void *data) {
    Objects *objects = data;
    objects->all[objects->count++] = *object;
    return (void)size, objects->count == COUNT(objects->all);
}

void rebind_all(bool (*is_linked)(const char *name)) {
    is_bound_by_name = is_linked;
    symbols_visit_own(redirect);
    Objects *objects = sys_memory(sizeof *objects);
    has_failed |= !objects || dl_iterate_phdr(list_object, objects);
    for (size_t i = 0; objects && i < objects->count; i++) rebind_object(&objects->all[i]);
    if (objects) sys(munmap, objects, sizeof *objects);
    if (has_failed)
        trace_warn(NOTE_GAP, "some libraries could not be made to call seep, so their calls are "
                             "not recorded; start the program with SEEP_START=later");
}
