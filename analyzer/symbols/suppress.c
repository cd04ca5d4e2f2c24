#include "symbols/suppress.h"

#include "base/format.h"
#include "symbols/gram_index.h"
#include "symbols/internal.h"

#include <stdlib.h>
#include <string.h>

/* A substring match with `*`, `^` and `$`. Unlike LeakSanitizer's, it backtracks. */
static bool matches_part(const char *pattern, const char *name) {
    if (!name) return false;
    g_autoptr(GString) glob = g_string_new(*pattern == '^' ? "" : "*");
    g_string_append(glob, pattern + (*pattern == '^'));
    if (glob->len && glob->str[glob->len - 1] == '$')
        g_string_truncate(glob, glob->len - 1);
    else
        g_string_append_c(glob, '*');
    /* '?' is literal here. */
    g_autofree char *plain = g_strdelimit(g_strdup(name), "?", '\1');
    return g_pattern_match_simple(g_strdelimit(glob->str, "?", '\1'), plain);
}

/* The other tools know a library by its file, and not by the link that it was loaded through. */
static const char *real_module(const Frame *frame) {
    G_LOCK_DEFINE_STATIC(files);
    static GHashTable *files;
    if (!frame->module) return NULL;
    G_LOCK(files);
    if (!files) files = g_hash_table_new(NULL, NULL);
    const char *file = g_hash_table_lookup(files, frame->module);
    if (!file) {
        g_autofree char *real = realpath(frame->module, NULL);
        file = real ? intern_text(real, -1) : frame->module;
        g_hash_table_insert(files, (void *)frame->module, (void *)file);
    }
    G_UNLOCK(files);
    return file;
}

static bool lsan_matches(const char *pattern, const Stack *stack) {
    for (int i = 0; i < stack->depth; i++) {
        const Frame *frame = stack->frames[i];
        if (matches_part(pattern, frame->function) || matches_part(pattern, frame->file) ||
            matches_part(pattern, frame->module) || matches_part(pattern, real_module(frame)))
            return true;
    }
    return false;
}

static bool glob_matches(const char *glob, const char *name) {
    return g_pattern_match_simple(glob, name ? name : "???");
}

/* "std::vector<int>::push_back(int)" and "push_back<int>" are both "push_back". */
static const char *bare_name(const char *name) {
    const char *brief = short_function(strchr(name, '(') ? name : text("%s()", name)),
               *scope = g_strrstr(brief, "::");
    return scope ? scope + 2 : brief;
}

static bool function_matches(const char *glob, const Frame *frame) {
    if (glob_matches(glob, frame->symbol) || glob_matches(glob, frame->function)) return true;
    if (!frame->function) return false;
    /* Valgrind knows an inlined function by its bare name, or not at all. */
    if (frame->flags & IS_INLINED)
        return g_str_equal(glob, "UnknownInlinedFun") ||
               g_str_equal(bare_name(glob), bare_name(frame->function));
    if (frame->flags & IS_USER) return false;
    /* Under Valgrind, threads start by clone. libc's functions have aliases, such as __strdup. */
    const char *name =
        frame->function + (g_str_has_prefix(frame->function, "__GI_") ? strlen("__GI_") : 0);
    name += strspn(name, "_");
    if (g_str_equal(glob, "(below main)")) return g_str_has_prefix(name, "libc_start");
    if (glob_matches(glob, frame->function)) return true;
    return glob_matches(glob + strspn(glob, "_"), g_str_equal(name, "clone3") ? "clone" : name);
}

static bool line_matches(const char *line, const Frame *frame) {
    const char *glob = line + strlen("fun:");
    if (*line == 'f') return function_matches(glob, frame);
    if (*line == 'o')
        return glob_matches(glob, frame->module) || glob_matches(glob, real_module(frame));
    return frame->file &&
           (glob_matches(glob, base_name(frame->file)) || glob_matches(glob, frame_place(frame)) ||
            glob_matches(glob, frame->file));
}

/* Valgrind's stacks start at the allocator. Array `new` jumps to plain `new`, and aligned blocks
 * all show as memalign there, so each family answers to all its names. */
static bool allocator_matches(const char *line, enum trace_call call) {
    static const char *const names[CALL_COUNT][8] = {
        [CALL_MALLOC] = {"malloc"},
        [CALL_CALLOC] = {"calloc"},
        [CALL_REALLOC] = {"realloc", "reallocarray", "malloc"},
        [CALL_MEMALIGN] = {"memalign"},
        [CALL_POSIX_MEMALIGN] = {"posix_memalign", "memalign"},
        [CALL_ALIGNED_ALLOC] = {"aligned_alloc", "memalign"},
        [CALL_VALLOC] = {"valloc", "memalign"},
        [CALL_PVALLOC] = {"pvalloc"},
        [CALL_MALLOCX] = {"mallocx"},
        [CALL_BUILT_IN] = {"malloc", "calloc", "realloc", "memalign", "mallocx"},
        [CALL_PYTHON_OBJECT] = {"malloc", "calloc", "realloc"},
        [CALL_PYTHON_SMALL_OBJECT] = {"malloc", "calloc", "realloc"},
        [CALL_PYTHON_RESIZED_OBJECT] = {"malloc", "calloc", "realloc"},
        [CALL_MMAP] = {"mmap"},
        [CALL_MMAP_NORESERVE] = {"mmap"},
        [CALL_PYTHON_ARENA] = {"mmap"},
        [CALL_MREMAP] = {"mremap"},
        [CALL_MPROTECT] = {"mprotect"},
        [CALL_NEW] = {"_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t",
                      "_ZnwmSt11align_val_t", "_ZnamSt11align_val_t"},
    };
    if (*line == 'o')
        return glob_matches(line + strlen("obj:"),
                            "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so");
    for (const char *const *name = names[call < CALL_COUNT ? call : CALL_OTHER];
         *line == 'f' && *name; name++)
        if (glob_matches(line + strlen("fun:"), *name)) return true;
    return strcmp(line, "fun:*") == 0;
}

/* The lines must match a prefix of the stack. reached[i]: the lines so far can cover i frames. */
static bool valgrind_matches(const GPtrArray *lines, const Stack *stack, enum trace_call call) {
    int first = 0;
    for (; first < stack->depth && stack->frames[first]->flags & IS_ALLOCATOR; first++)
        call = CALL_NEW;
    int count = stack->depth - first + 1;
    g_autofree bool *reached = g_new0(bool, count + 1);
    reached[0] = true;
    FOR_EACH (char, line, lines) {
        if (*line == '.') {
            for (int i = 0; i < count; i++) reached[i + 1] |= reached[i];
            continue;
        }
        /* Valgrind lists posix_memalign and the like as two frames, so the allocator may match
         * twice. */
        bool again =
            reached[1] && *line == 'f' && strstr(line, "align") && allocator_matches(line, call);
        for (int i = count; i--;)
            reached[i + 1] = reached[i] && (i ? line_matches(line, stack->frames[first + i - 1])
                                              : allocator_matches(line, call));
        reached[0] = false;
        reached[1] |= again;
    }
    return memchr(reached, true, count + 1);
}

/* ---- Which entries to try ---- */

/* Files an entry under the longest run of letters in `pattern` that has none of `breaks`. */
static bool file_under(Suppressions *all, Suppression *entry, const char *pattern,
                       const char *breaks) {
    const char *longest = pattern;
    size_t most = 0;
    for (const char *at = pattern; *at; at += strspn(at, breaks)) {
        size_t length = strcspn(at, breaks);
        if (length > most) longest = at, most = length;
        at += length;
    }
    return gram_index_add(all->by_text, longest, most, entry);
}

/* By its last line that names a function outright. The first may stand for the allocator, and those
 * that function_matches translates need not be in any frame. */
static bool file_valgrind_entry(Suppressions *all, Suppression *entry) {
    guint first = 0;
    while (first < entry->frames->len && *(char *)entry->frames->pdata[first] == '.') first++;
    for (guint i = entry->frames->len; i-- > first + 1;) {
        const char *line = entry->frames->pdata[i];
        if (*line != 'f' || strstr(line, "align") || strstr(line, "below main") ||
            strstr(line, "UnknownInlinedFun"))
            continue;
        const char *name = bare_name(line + strlen("fun:"));
        if (strstr(line, name) && file_under(all, entry, name + strspn(name, "_"), "*? <>():"))
            return true;
    }
    return false;
}

Suppressions *suppressions_read(char *const *paths) {
    Suppressions all = {g_ptr_array_new(), gram_index_new(), g_hash_table_new(NULL, NULL),
                        g_ptr_array_new()};
    for (; paths && *paths; paths++) suppress_file_read(*paths, all.entries);
    FOR_EACH (Suppression, entry, all.entries) {
        TEXT_SCOPE;
        if (!(entry->pattern ? file_under(&all, entry, entry->pattern, "*^$")
                             : file_valgrind_entry(&all, entry)))
            g_ptr_array_add(all.for_any_stack, entry);
    }
    return g_memdup2(&all, sizeof all);
}

/* LeakSanitizer's entries that match the frame, and Valgrind's that may. */
static const GPtrArray *entries_for(const Suppressions *all, const Frame *frame) {
    G_LOCK_DEFINE_STATIC(frames);
    G_LOCK(frames);
    GPtrArray *entries = g_hash_table_lookup(all->for_frame, frame);
    if (!entries) {
        g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
        const char *names[] = {frame->function, frame->symbol, frame->file, frame->module,
                               real_module(frame)};
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            gram_index_find(all->by_text, names[i], found);
        g_hash_table_insert(all->for_frame, (void *)frame, entries = g_ptr_array_new());
        g_autoptr(GList) each = g_hash_table_get_keys(found);
        for (const GList *at = each; at; at = at->next) {
            Suppression *entry = at->data;
            if (!entry->pattern || lsan_matches(entry->pattern, stack_intern(&frame, 1)))
                g_ptr_array_add(entries, entry);
        }
    }
    G_UNLOCK(frames);
    return entries;
}

/* Lowers `first`, which is 0 for none, to the number of each entry that matches. */
static void match_entries(const GPtrArray *entries, const Stack *stack, enum trace_call call,
                          guint *first) {
    FOR_EACH (Suppression, entry, entries) {
        if (!(entry->pattern ? lsan_matches(entry->pattern, stack)
                             : valgrind_matches(entry->frames, stack, call)))
            continue;
        __atomic_store_n(&entry->used, true, __ATOMIC_RELAXED);
        if (!*first || entry->number < *first) *first = entry->number;
    }
}

guint suppressions_hide(const Suppressions *suppressions, Namer *namer, uint32_t site,
                        enum trace_call call) {
    if (!suppressions || !suppressions->entries->len) return 0;
    const Stack *stack = namer_stack(namer, site, true);
    TEXT_SCOPE;
    guint first = 0;
    match_entries(suppressions->for_any_stack, stack, call, &first);
    for (int i = 0; i < stack->depth; i++)
        match_entries(entries_for(suppressions, stack->frames[i]), stack, call, &first);
    return first;
}
