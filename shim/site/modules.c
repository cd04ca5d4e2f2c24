#include "site/modules.h"

#include "base/symbols.h"
#include "site/foreign.h"
#include "site/python.h"
#include "site/rules.h"
#include "trace/ring.h"
#include "trace/sample.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

enum { MAX_BUILD_ID = 64, MOST_HOOKED = 64 };

typedef struct {
    const struct link_map *object; /* NULL once unloaded */
    uint64_t identity;
} Module;

typedef struct {
    char path[PATH_MAX];
    uintptr_t bias;
    const uint8_t *build_id;
    size_t build_id_size;
    struct stat status;
} Description;

CodeRange loader_code;
uint32_t modules_epoch;

PER_IMAGE static struct {
    uint32_t count;
    Module all[TRACE_MAX_MODULES]; /* number 0 is not used */
} modules;

CodeRange code_around(const void *address) {
    struct dl_find_object found;
    if (!object_around(address, &found)) return (CodeRange){0};
    uintptr_t start = (uintptr_t)found.dlfo_map_start;
    return (CodeRange){start, (uintptr_t)found.dlfo_map_end - start};
}

void modules_start(void) { loader_code = code_around(symbol_next("__tls_get_addr")); }

static uint32_t module_count(void) {
    uint32_t count = LOAD(modules.count);
    return count < TRACE_MAX_MODULES ? count : TRACE_MAX_MODULES - 1;
}

static void find_build_id(const struct link_map *object, Description *out) {
    int count = 0;
    const ElfW(Phdr) *segment = object_headers(object, &count);
    for (; segment && count--; segment++) {
        if (segment->p_type != PT_NOTE) continue;
        const uint8_t *at = (uint8_t *)(object->l_addr + segment->p_vaddr),
                      *end = at + segment->p_memsz;
        size_t align = segment->p_align == 8 ? 8 : 4;
        while (at + sizeof(ElfW(Nhdr)) < end && sys_readable((uintptr_t)at)) {
            const ElfW(Nhdr) *note = (const void *)at;
            const uint8_t *body = at + ((sizeof *note + note->n_namesz + align - 1) & -align);
            if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
                memcmp(note + 1, "GNU", 4) == 0 && note->n_descsz <= MAX_BUILD_ID) {
                out->build_id = body;
                out->build_id_size = note->n_descsz;
            }
            at = body + ((note->n_descsz + align - 1) & -align);
        }
    }
}

static void path_from_maps(uintptr_t address, char *path) {
    long maps = sys(openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC), size;
    uintptr_t bounds[2] = {0};
    size_t field = 0, used = 0;
    char text[512];
    while (maps >= 0 && (size = sys(read, maps, text, sizeof text)) > 0)
        for (char *c = text; c < text + size; c++) {
            bool wanted = field >= 2 && bounds[0] <= address && address < bounds[1];
            if (*c == '\n') {
                if (wanted) goto done;
                field = bounds[0] = bounds[1] = 0;
            } else if (field < 2) {
                if (*c == '-' || *c == ' ')
                    field++;
                else
                    bounds[field] = bounds[field] * 16 + (*c <= '9' ? *c - '0' : *c - 'a' + 10);
            } else if (wanted && (used || *c == '/') && used < PATH_MAX - 1) {
                path[used++] = *c;
                path[used] = 0;
            }
        }
done:
    sys(close, maps);
}

/* The loader's name is empty for the program, and may be relative to a folder that it has left. */
void module_path(const struct link_map *object, char path[static PATH_MAX]) {
    text_join(path, PATH_MAX, object->l_name, NULL);
    if (*path != '/') path_from_maps((uintptr_t)object->l_ld, path);
    if (!*path) sys(readlinkat, AT_FDCWD, "/proc/thread-self/exe", path, PATH_MAX - 1);
}

static void describe(const struct link_map *object, Description *out) {
    module_path(object, out->path);
    out->bias = object->l_addr;
    find_build_id(object, out);
    if (!out->build_id) sys(newfstatat, AT_FDCWD, out->path, &out->status, 0);
}

static uint64_t identity_of(const Description *module) {
    uint64_t seed = module->bias + module->status.st_mtim.tv_nsec + module->status.st_size;
    if (module->build_id)
        seed = XXH3_64bits_withSeed(module->build_id, module->build_id_size, seed);
    return XXH3_64bits_withSeed(module->path, strlen(module->path), seed);
}

static void write_note(unsigned number, unsigned flags, const Description *module) {
    Thread *thread = local.thread;
    while (thread->nested && thread->nested->state == THREAD_BUSY) thread = thread->nested;
    size_t path_size = strlen(module->path);
    Note note = note_begin(thread, NOTE_MODULE, path_size + MAX_BUILD_ID);
    note_number(&note, number);
    note_number(&note, module->bias);
    note_number(&note, flags);
    note_number(&note, module->status.st_size);
    note_number(&note, module->status.st_mtime);
    note_bytes(&note, module->build_id ? (void *)module->build_id : "", module->build_id_size);
    note_bytes(&note, module->path, path_size);
    note_publish(&note);
}

/* A report must not ask the reader's disk whose code this is. Changes `path` only for a moment. */
static bool is_in_conda_environment(char *path) {
    static const char mark[] = "/conda-meta";
    for (char *folder = path;
         (folder = strchr(folder + 1, '/')) && folder + sizeof mark < path + PATH_MAX;) {
        if (strncmp(folder, "/lib/", 5) != 0 && strncmp(folder, "/bin/", 5) != 0) continue;
        char saved[sizeof mark];
        memcpy(saved, folder, sizeof mark);
        memcpy(folder, mark, sizeof mark);
        bool exists = sys_exists(path);
        memcpy(folder, saved, sizeof mark);
        if (exists) return true;
    }
    return false;
}

static const struct link_map *hooked[MOST_HOOKED];

void module_note_hooked(const struct link_map *object) {
    static uint32_t count;
    STORE(hooked[FETCH_ADD(count, 1) % MOST_HOOKED], object);
}

static bool is_hooked(const struct link_map *object) {
    for (int i = 0; i < MOST_HOOKED; i++)
        if (LOAD(hooked[i]) == object) return true;
    return false;
}

static unsigned add_module(const struct link_map *object, Description *module) {
    describe(object, module);
    uint64_t identity = identity_of(module);
    unsigned flags =
        (object == object_self() ? MODULE_SHIM : 0) | (!*object->l_name ? MODULE_PROGRAM : 0) |
        (code_holds(&loader_code, object->l_ld) ? MODULE_LOADER : 0) |
        (python_notice(object) ? MODULE_PYTHON : 0) | (is_hooked(object) ? MODULE_HOOKED : 0) |
        foreign_notice(object) | (is_in_conda_environment(module->path) ? MODULE_INSTALLED : 0);
    /* The same file, loaded again at the same place, keeps its number and so its stacks. */
    unsigned number = module_count();
    while (number && LOAD(modules.all[number].identity) != identity) number--;
    if (!number) {
        if (LOAD(modules.count) >= TRACE_MAX_MODULES) return 0;
        number = FETCH_ADD(modules.count, 1) + 1;
        if (number >= TRACE_MAX_MODULES) return 0;
        write_note(number, flags, module);
        STORE(modules.all[number].identity, identity);
    }
    if (sampling) sample_watch(object);
    STORE(modules.all[number].object, object);
    return number;
}

unsigned module_number(const struct dl_find_object *found) {
    for (unsigned number = module_count(); number; number--)
        if (LOAD(modules.all[number].object) == found->dlfo_link_map) return number;
    /* Too large for the stack of a small thread. */
    Description *module = sys_memory(sizeof *module);
    if (!module) return 0;
    unsigned number = add_module(found->dlfo_link_map, module);
    sys(munmap, module, sizeof *module);
    return number;
}

void modules_loader_freed(const void *block) {
    for (unsigned number = module_count(); number; number--)
        if (LOAD(modules.all[number].object) == block) {
            STORE(modules.all[number].object, NULL);
            python_forget(block), foreign_forget(block);
            rules_forget_module(number);
            FETCH_ADD(modules_epoch, 1);
        }
}
