#include "symbols/classify.h"

#include "base/format.h"
#include "python_frames.h"

#include <string.h>

/* Kept with a module's flags, and never on a frame. */
enum { EMBEDS_PYTHON = 1 << 16, HAS_GO = 1 << 17 };

static bool starts_with_any(const char *string, const char *const *prefixes) {
    for (; string && *prefixes; prefixes++)
        if (g_str_has_prefix(string, *prefixes)) return true;
    return false;
}

#define STARTS_WITH(string, ...) starts_with_any(string, (const char *const[]){__VA_ARGS__, NULL})

static bool in_python_package(const char *path) {
    static const char *const folders[] = {PYTHON_PACKAGE_FOLDERS};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        if (strstr(path, folders[i])) return true;
    return false;
}

/* People put their own programs in /usr/local and /usr/src. */
static bool is_packaged(const ModuleNote *note) {
    return STARTS_WITH(note->path, "/usr/bin/", "/usr/sbin/", "/usr/lib", "/bin/", "/sbin/", "/lib",
                       "/nix/store/") ||
           in_python_package(note->path) || note->flags & MODULE_INSTALLED;
}

static unsigned owner_of(const ModuleNote *note) {
    const char *name = base_name(note->path);
    if (note->flags & MODULE_PYTHON || STARTS_WITH(name, "libpython"))
        return STARTS_WITH(name, "python", "libpython") ? IS_INTERPRETER : IS_USER | EMBEDS_PYTHON;
    /* A program that merely embeds one has code of the user's too. */
    if (note->flags & (MODULE_RUBY | MODULE_V8) &&
        STARTS_WITH(name, "ruby", "libruby", "node", "libnode"))
        return IS_INTERPRETER;
    if (g_str_equal(name, "julia") || STARTS_WITH(name, "libjulia.", "libjulia-"))
        return IS_PLUMBING;
    if (note->flags & MODULE_PROGRAM)
        return STARTS_WITH(name, "python") || regex_finds(MATCH_CASE "^ruby[0-9.]*$", name)
                   ? IS_INTERPRETER
               : is_packaged(note) ? IS_USER | IS_INSTALLED
                                   : IS_USER;
    if (STARTS_WITH(name, "libffi.", "libffi-", "_ctypes.", "libstdc++.", "libc++."))
        return IS_PLUMBING;
    bool installed =
        STARTS_WITH(note->path, "/usr/", "/lib/", "/lib64/", "/nix/store/", "linux-") ||
        in_python_package(note->path) || note->flags & MODULE_INSTALLED;
    return installed ? 0 : IS_USER;
}

unsigned classify_module(const ModuleNote *note) {
    return owner_of(note) | (note->flags & MODULE_GO ? HAS_GO : 0);
}

bool is_standard_source(const char *file) {
    return file && (strstr(file, "/include/c++/") ||
                    STARTS_WITH(file, "/rustc/", "/rust/deps/", "/usr/src/rustc-") ||
                    strstr(file, "/rustlib/src/rust/"));
}

/* Rust links its standard library into the program, where only names and files tell it apart. */
static bool is_rusts_own(const Frame *frame) {
    const char *name = frame->function ? frame->function + strspn(frame->function, "<&") : NULL;
    /* In <u8 as alloc::...>, a type without a path is the language's, and the trait decides. */
    const char *trait = name ? strstr(name, " as ") : NULL;
    if (trait && !memchr(name, ':', trait - name)) name = trait + strlen(" as ");
    return !frame->file && frame_is_rust(frame) &&
           STARTS_WITH(name, "core::", "alloc::", "std::", "hashbrown::", "__rust", "__rdl_");
}

/* Where its fast paths were copied into their callers, a stack begins inside it. */
static bool is_jemallocs(const Frame *frame) {
    return STARTS_WITH(frame->symbol, "je_") ||
           (frame->file && (strstr(frame->file, "jemalloc/src/") ||
                            strstr(frame->file, "include/jemalloc/internal/")));
}

unsigned classify_native(const Frame *frame, unsigned module_flags) {
    unsigned flags = module_flags & ~(EMBEDS_PYTHON | HAS_GO);
    if (module_flags & EMBEDS_PYTHON &&
        (!frame->symbol || STARTS_WITH(frame->symbol, "Py", "_Py") ||
         (frame->file && (strstr(frame->file, "Objects/") || strstr(frame->file, "Python/")))))
        flags = IS_INTERPRETER;
    if (flags & IS_INTERPRETER &&
        STARTS_WITH(frame->symbol, "_PyEval_EvalFrameDefault", "_TAIL_CALL_"))
        flags |= IS_EVAL_LOOP;
    if (flags & IS_INTERPRETER && STARTS_WITH(frame->symbol, "Py_Finalize", "_Py_Finalize"))
        flags |= IS_SHUTDOWN;
    if (STARTS_WITH(frame->symbol, "_Znwm", "_Znam")) flags |= IS_ALLOCATOR;
    if (is_jemallocs(frame)) flags = (flags & ~IS_USER) | IS_ALLOCATOR;

    bool in_template_library =
        is_standard_source(frame->file) || is_rusts_own(frame) ||
        STARTS_WITH(frame->symbol, "_ZSt", "_ZNSt", "_ZNKSt", "_ZNSa", "_ZN9__gnu_cxx");
    bool starts_thread =
        (frame->symbol &&
         (strcmp(frame->symbol, "_start") == 0 || strcmp(frame->symbol, "start_thread") == 0 ||
          strcmp(frame->symbol, "execute_native_thread_routine") == 0)) ||
        (STARTS_WITH(base_name(frame->module), "libc.so") &&
         (!frame->symbol || STARTS_WITH(frame->symbol, "__libc_start", "clone", "__clone")));
    bool binds_python = !(flags & IS_USER) &&
                        STARTS_WITH(frame->symbol, "_ZN8pybind11", "_ZNK8pybind11", "_ZZN8pybind11",
                                    "_ZN8nanobind", "_ZZN8nanobind", "__Pyx_");
    if (frame->file && strstr(frame->file, "/.cargo/registry/")) flags &= ~IS_USER;
    bool is_gos_own = module_flags & HAS_GO &&
                      (STARTS_WITH(frame->symbol, "runtime.", "_cgo_", "x_cgo_") ||
                       (frame->symbol &&
                        (strstr(frame->symbol, "._Cfunc_") || strstr(frame->symbol, "._C2func_") ||
                         strstr(frame->symbol, "._cgo_"))));
    if (in_template_library || starts_thread || binds_python || is_gos_own)
        flags = (flags & ~IS_USER) | IS_PLUMBING;
    return flags;
}

/* What pip writes beside the interpreter for a package's command, such as bin/pytest. */
static bool is_launcher(const char *file, const char *interpreter) {
    const char *name = base_name(file);
    g_autofree char *folder = g_strndup(file, name - file);
    return !g_str_has_suffix(name, ".py") && g_str_has_suffix(folder, "/bin/") &&
           (g_str_has_suffix(folder, "/.local/bin/") || STARTS_WITH(folder, "/usr/local/bin/") ||
            g_str_has_prefix(interpreter, folder));
}

unsigned classify_unnamed(const ModuleNote *note) {
    return classify_native(&(Frame){.module = note->path}, classify_module(note));
}

/* The script of a worker that multiprocessing starts is its own text, after -c. */
static bool is_workers_script(const char *file, const TraceHeader *header) {
    static const char start[] = "-c\0from multiprocessing.";
    return g_str_equal(file, "<string>") &&
           memmem(header->command, header->command_size, start, sizeof start - 1);
}

unsigned classify_python(const char *file, const TraceHeader *header) {
    bool installed = in_python_package(file) || is_launcher(file, header->command) ||
                     is_workers_script(file, header) ||
                     STARTS_WITH(file, "<frozen", "<__array_function__");
    bool runs_tasks = g_str_has_suffix(file, "/asyncio/runners.py") ||
                      g_str_has_suffix(file, "/asyncio/events.py");
    if (STARTS_WITH(file, "<frozen importlib._bootstrap")) return IS_PYTHON | IS_SCRIPT | IS_IMPORT;
    return IS_PYTHON | IS_SCRIPT | (!installed ? IS_USER : runs_tasks ? IS_EVENT_LOOP : 0);
}

unsigned classify_script(const char *file) {
    bool is_installed = STARTS_WITH(file, "node:", "<internal:", "/usr/lib/", "/usr/share/") ||
                        strstr(file, "/node_modules/") || strstr(file, "/gems/") ||
                        strstr(file, "/lib/ruby/");
    return IS_SCRIPT | (is_installed ? 0 : IS_USER);
}

bool is_users_java(const char *name) {
    return regex_finds(
        MATCH_CASE
        "^\\S+ (?!(java|javax|jdk|sun|com\\.sun|kotlin|scala)\\.)[\\w.$]+\\.[\\w$<>]+\\(",
        name);
}

bool is_generated_python(const Frame *frame) {
    return frame->flags & IS_PYTHON && frame->file && *frame->file == '<' &&
           !STARTS_WITH(frame->file, "<stdin>", "<console>", "<python-input", "<ipython-input");
}
