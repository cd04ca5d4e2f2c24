/* Looks for allocators in each object that is loaded, and patches them while no thread can be in
 * them: before the object first runs, or while the process has one thread. Otherwise the patches
 * wait for `seep attach`, which can stop the threads. */
#include "hooks/built_in.h"

#include "base/symbols.h"
#include "hooks/hooks.h"
#include "hooks/next.h"
#include "trace/trace.h"

#include <errno.h>

enum { MOST_ALLOCATORS = 64 };

EXPORT WaitingPatches seep_waiting_patches;

/* After the start, only a holder of the loader's lock changes these. */
static BuiltIn *allocators[MOST_ALLOCATORS];
static unsigned long long loads_seen;
static bool has_started;

void built_in_warn(const BuiltIn *allocator, const char *why) {
    static const char *const names[FAMILIES] = {"jemalloc", "mimalloc", "tcmalloc"};
    const char *path = allocator->object->l_name, *slash = strrchr(path, '/');
    char text[512];
    text_join(text, sizeof text,
              slash   ? slash + 1
              : *path ? path
                      : "the program",
              " has ", names[allocator->family], " built in, but ", why,
              "; its blocks are judged only as a whole, as resident memory", NULL);
    trace_warn_quietly(text);
}

static bool is_patched(const BuiltIn *allocator) {
    return allocator->detours && patch_is_written(&allocator->patches[allocator->count - 1]);
}

/* Returns why that failed, or NULL. Half an allocator would give false leaks. */
static const char *prepare(BuiltIn *allocator, const FileSymbols *file) {
    /* A program that cannot be moved has no bias. */
    uintptr_t some = file->bias + allocator->entries->symbol->st_value,
              start = file->bias ?: code_around((void *)some).start;
    uint8_t *detours = detours_map(start, some, allocator->count);
    if (!detours) return "there is no free memory near it";
    const char *why = NULL;
    for (uint32_t i = 0; i < allocator->count && !why; i++) {
        Entry *entry = &allocator->entries[i];
        const uint8_t *code_end = file_code_end(file, entry->symbol);
        if (!code_end)
            why = "its code is no longer that of its file";
        else if (!(entry->original =
                       patch_prepare(&allocator->patches[i], detours + (size_t)i * DETOUR_SIZE,
                                     (uint8_t *)(file->bias + entry->symbol->st_value),
                                     entry->symbol->st_size, code_end, built_in_hook, entry)))
            why = "one of its functions cannot be hooked safely";
    }
    if (!why && !detours_seal(detours, allocator->count)) why = "this system forbids new code";
    if (why)
        detours_unmap(detours, allocator->count);
    else
        allocator->detours = detours;
    return why;
}

static void take_up(const BuiltIn *allocator) {
    module_note_hooked(allocator->object);
    if (allocator->defines_malloc && allocator->object == object_program())
        next.is_bypassed = false;
}

static void add_allocator(BuiltIn *allocator, const FileSymbols *file, bool takes_libc_names,
                          bool is_idle) {
    const char *why =
        built_in_find_entries(allocator, file, takes_libc_names) ?: prepare(allocator, file);
    WaitingPatches *waiting = &seep_waiting_patches;
    if (why) {
        built_in_warn(allocator, why);
    } else if (!is_idle && waiting->count < COUNT(waiting->lists)) {
        waiting->lists[waiting->count] =
            (PatchList){(uintptr_t)allocator->patches, allocator->count};
        STORE(waiting->count, waiting->count + 1);
    } else if (is_idle && patches_write(allocator->patches, allocator->count)) {
        take_up(allocator);
    } else {
        built_in_warn(allocator, "its code cannot be changed");
    }
}

static BuiltIn *new_allocator(const struct link_map *object, Family family) {
    for (BuiltIn **place = allocators; place < allocators + MOST_ALLOCATORS; place++) {
        if (*place || !(*place = sys_listed_memory(sizeof **place))) continue;
        (*place)->family = family, (*place)->object = object, (*place)->bias = object->l_addr;
        return *place;
    }
    return NULL;
}

/* Reading a file's symbols is slow, and every allocator gives pages back in this way. */
static bool may_have_allocator(const struct link_map *object) {
    for (BuiltIn **each = allocators; each < allocators + MOST_ALLOCATORS; each++)
        if (*each && (*each)->object == object) return false;
    return object_imports(object, "madvise") && !code_holds(&next.allocator, object->l_ld);
}

static void look_into(const struct link_map *object, bool is_idle) {
    char *path = may_have_allocator(object) ? sys_memory(PATH_MAX) : NULL;
    if (!path) return;
    module_path(object, path);
    FileSymbols file;
    bool is_open = file_symbols_open(&file, *object->l_name ? path : "/proc/thread-self/exe",
                                     object->l_addr) ||
                   file_symbols_open(&file, path, object->l_addr);
    sys(munmap, path, PATH_MAX);
    if (!is_open) return;
    unsigned families = built_in_families(&file);
    /* CPython's copy is for its objects, which have hooks of their own. */
    if (symbol_in(object, "Py_GetVersion")) families &= ~(1U << FAMILY_MIMALLOC);
    bool takes_libc_names = true;
    for (Family family = 0; family < FAMILIES; family++) {
        BuiltIn *allocator = families >> family & 1 ? new_allocator(object, family) : NULL;
        if (allocator)
            add_allocator(allocator, &file, takes_libc_names, is_idle), takes_libc_names = false;
    }
    file_symbols_close(&file);
}

void built_in_find(void) {
    bool is_alone = !object_came_late() || libc_has_one_thread();
    for (const struct link_map *object = object_program(); object; object = object->l_next)
        if (object != object_self()) look_into(object, is_alone);
    STORE(has_started, true);
}

/* ---- Objects that come and go ---- */

static bool is_waiting(const BuiltIn *allocator) {
    for (uint64_t i = 0; i < seep_waiting_patches.count; i++)
        if (seep_waiting_patches.lists[i].patches == (uintptr_t)allocator->patches) return true;
    return false;
}

/* A library may come back at the same address, and then has no patches. */
static bool has_gone(const BuiltIn *allocator) {
    const struct link_map *object = object_program();
    while (object && (object != allocator->object || object->l_addr != allocator->bias))
        object = object->l_next;
    return !object ||
           (allocator->detours && !object_is_relocated(object) && !is_patched(allocator));
}

/* This holds a lock that a fork would leave shut in the child, so it does no more. */
static int count_loads(struct dl_phdr_info *info, size_t size, void *loads) {
    *(unsigned long long *)loads = info->dlpi_adds;
    return (void)size, 1;
}

static void look_at_new_objects(void) {
    unsigned long long loads = loads_seen;
    dl_iterate_phdr(count_loads, &loads);
    if (loads == loads_seen) return;
    for (BuiltIn **each = allocators; each < allocators + MOST_ALLOCATORS; each++) {
        if (!*each || is_waiting(*each) || !has_gone(*each)) continue;
        if ((*each)->detours) detours_unmap((*each)->detours, (*each)->count);
        sys_free_image_memory(*each, sizeof **each);
        *each = NULL;
    }
    /* Those that have not run yet are the last in the list. */
    const struct link_map *object = object_self();
    while (object->l_next) object = object->l_next;
    for (unsigned long long left = loads - loads_seen; left-- && object != object_self();
         object = object->l_prev)
        if (!object_is_relocated(object)) look_into(object, true);
    loads_seen = loads;
}

/* The loader allocates a table of an object's versions once it has mapped it, and before it
 * relocates it. Its other calls may come from threads that do not hold its lock. */
void built_in_follow_loader(size_t element_size) {
    enum { VERSION_SIZE = 2 * sizeof(char *) + 2 * sizeof(int) }; /* struct r_found_version */
    if (element_size != VERSION_SIZE || !LOAD(has_started) || LOAD(_r_debug.r_state) != RT_ADD)
        return;
    int saved = errno;
    look_at_new_objects();
    errno = saved;
}

void built_in_settle(void) {
    for (BuiltIn **each = allocators; each < allocators + MOST_ALLOCATORS; each++) {
        if (!*each || !is_waiting(*each) ||
            object_at((void *)(*each)->patches->address) != (*each)->object)
            continue;
        if (is_patched(*each))
            take_up(*each);
        else
            built_in_warn(*each, "seep could not stop the program's threads to hook it");
    }
    STORE(seep_waiting_patches.count, 0);
}
