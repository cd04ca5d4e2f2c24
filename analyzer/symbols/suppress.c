#include "symbols/suppress.h"

#include "base/format.h"
#include "base/units.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *path;
    char **lines;
    int at; /* the index of the current line */
} Source;

static _Noreturn void malformed(const Source *source, const char *why) {
    fail("%s:%d: %s", source->path, source->at + 1, why);
}

/* Moves to the next line that is not blank or a comment, and returns it; NULL at the end. */
static char *next_line(Source *source) {
    char *line;
    while ((line = source->lines[++source->at]) && (!*line || *line == '#')) continue;
    if (!line) source->at--;
    return line;
}

/* What follows "KEY:", in any letter case and with any blanks; NULL for another key. */
static char *value_of(char *line, const char *key) {
    if (g_ascii_strncasecmp(line, key, strlen(key)) != 0) return NULL;
    line += strlen(key);
    line += strspn(line, " \t");
    return *line == ':' ? g_strstrip(line + 1) : NULL;
}

static char *line_in_entry(Source *source, int opened) {
    char *line = next_line(source);
    if (line && strcmp(line, "{") != 0) return line;
    source->at = opened;
    malformed(source, "this '{' has no '}'");
}

static const char *frame_line(const Source *source, char *line) {
    if (strcmp(line, "...") == 0) return "...";
    static const char *const keys[] = {"fun", "obj", "src"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const char *value = value_of(line, keys[i]);
        if (!value || !*value) continue;
        /* A constructor has several symbols at one address, which read the same. */
        g_autofree char *plain =
            i ? NULL : cplus_demangle(value, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);
        bool is_new = g_str_has_prefix(value, "_Zn");
        return g_intern_string(text("%s:%s", keys[i], plain && !is_new ? plain : value));
    }
    malformed(source, text("expected fun:, obj:, src: or '...', not '%s'", shortened(line, 60)));
}

static bool is_one_of(const char *word, const char *pattern) {
    return g_regex_match_simple(text("^\\s*(%s)\\s*$", pattern), word, G_REGEX_CASELESS, 0);
}

#define LEAK_KIND "(definite|indirect|possible|reachable)"

/* Returns false for an entry that is for another tool, or another kind of error. */
static bool read_valgrind_entry(Source *source, Suppression *entry) {
    int opened = source->at;
    entry->name = g_intern_string(line_in_entry(source, opened));
    char *line = strcmp(entry->name, "}") == 0 ? "" : line_in_entry(source, opened),
         *colon = strchr(line, ':');
    if (!colon || value_of(line, "fun") || value_of(line, "obj"))
        malformed(source, "expected a name, then a line such as Memcheck:Leak");
    bool wanted = is_word(colon + 1, "leak"), for_leaks = wanted;
    if (value_of(line, "memcheck") &&
        !is_one_of(colon + 1, "leak|param|cond|jump|free|overlap|user|coremem|mempool|fishyvalue|"
                              "realloczero|badsize|badalign|sizealign.*|(value|addr)[0-9]+"))
        malformed(source, text("'%s' is not a kind of Memcheck error", shortened(colon + 1, 60)));
    entry->frames = g_ptr_array_new();
    while (strcmp(line = line_in_entry(source, opened), "}") != 0) {
        const char *kinds = value_of(line, "match-leak-kinds");
        if (kinds && !is_one_of(kinds, "all|none|" LEAK_KIND "(\\s*,\\s*" LEAK_KIND ")*"))
            malformed(
                source,
                "expected all, none, or a list of definite, indirect, possible and reachable");
        if (kinds)
            wanted &= !is_word(kinds, "none");
        else if (for_leaks)
            g_ptr_array_add(entry->frames, (char *)frame_line(source, line));
    }
    if (for_leaks && !entry->frames->len) malformed(source, "this entry has no frames");
    return wanted;
}

static void read_file(const char *path, GPtrArray *suppressions) {
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) lines = read_lines(path, &error);
    if (!lines) fail("%s", error->message);
    Source source = {path, lines, -1};
    for (char *line; (line = next_line(&source));) {
        Suppression entry = {.file = intern_text(path, -1), .line = source.at + 1};
        const char *pattern = value_of(line, "leak");
        if (pattern && *pattern) {
            entry.pattern = g_intern_string(pattern);
            entry.name = g_intern_string(text("leak:%s", pattern));
        } else if (strcmp(line, "{") != 0) {
            malformed(&source, text("expected leak:PATTERN or '{', not '%s'", shortened(line, 60)));
        } else if (!read_valgrind_entry(&source, &entry)) {
            g_ptr_array_unref(entry.frames);
            continue;
        }
        g_ptr_array_add(suppressions, g_memdup2(&entry, sizeof entry));
    }
}

GPtrArray *suppressions_read(char *const *paths) {
    GPtrArray *suppressions = g_ptr_array_new();
    for (; paths && *paths; paths++) read_file(*paths, suppressions);
    return suppressions;
}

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
    const char *name = frame->function + strspn(frame->function, "_");
    if (g_str_equal(glob, "(below main)")) return g_str_has_prefix(name, "libc_start");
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
        [CALL_PYTHON_OBJECT] = {"malloc", "calloc", "realloc"},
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

bool suppressions_hide(const GPtrArray *suppressions, Namer *namer, uint32_t site,
                       enum trace_call call) {
    if (!suppressions || !suppressions->len) return false;
    const Stack *stack = namer_stack(namer, site, true);
    TEXT_SCOPE;
    bool hidden = false;
    FOR_EACH (Suppression, entry, suppressions) {
        if (!(entry->pattern ? lsan_matches(entry->pattern, stack)
                             : valgrind_matches(entry->frames, stack, call)))
            continue;
        __atomic_store_n(&entry->used, true, __ATOMIC_RELAXED);
        hidden = true;
    }
    return hidden;
}
