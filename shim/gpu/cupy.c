/* CuPy's memory pool. It tells each MemoryHook about every block, but a hook that is registered the
 * public way holds for one thread only. The pool finds its hooks through two C functions, whose
 * addresses its module copies from another one as it is imported. Just before, those addresses are
 * changed to functions that add seep's hook to the program's own. A shim that comes after the
 * import changes the module's copies instead.
 *
 * All of this runs in calls from the interpreter, and uses only its stable interface. */
#include "gpu/gpu.h"

#include "base/symbols.h"
#include "gpu/pools.h"
#include "record/record.h"

#include <string.h>

#define POOL_MODULE "cupy.cuda.memory"
#define HOOKS_MODULE "cupy.cuda.memory_hook"

enum { METH_VARARGS_AND_KEYWORDS = 3 };

typedef struct PyObject PyObject;

typedef struct {
    const char *name;
    PyObject *(*function)(PyObject *self, PyObject *arguments, PyObject *keywords);
    int flags;
    const char *help;
} PyMethodDef;

/* Each row is X(result, name, parameters). */
#define PYTHON_FUNCTIONS(X)                                                   \
    X(PyObject *, PyImport_ImportModule, (const char *))                      \
    X(PyObject *, PyImport_GetModuleDict, (void))                             \
    X(PyObject *, PyObject_GetAttrString, (PyObject *, const char *))         \
    X(int, PyObject_SetAttrString, (PyObject *, const char *, PyObject *))    \
    X(PyObject *, PyObject_CallMethod, (PyObject *, const char *, ...))       \
    X(PyObject *, PyCFunction_NewEx, (PyMethodDef *, PyObject *, PyObject *)) \
    X(void *, PyCapsule_GetPointer, (PyObject *, const char *))               \
    X(int, PyCapsule_SetPointer, (PyObject *, void *))                        \
    X(PyObject *, PyDict_GetItemString, (PyObject *, const char *))           \
    X(PyObject *, PyDict_Copy, (PyObject *))                                  \
    X(int, PyDict_Update, (PyObject *, PyObject *))                           \
    X(unsigned long, PyLong_AsUnsignedLongMask, (PyObject *))                 \
    X(PyObject *, Py_BuildValue, (const char *, ...))                         \
    X(void, Py_IncRef, (PyObject *))                                          \
    X(void, Py_DecRef, (PyObject *))                                          \
    X(void, PyErr_Clear, (void))

// NOLINTNEXTLINE(bugprone-macro-parentheses): these are types and names
#define DECLARE(result, name, parameters) static result(*name) parameters;
PYTHON_FUNCTIONS(DECLARE)

static bool find_functions(const struct link_map *interpreter) {
#define FIND(result, name, parameters) &&((name) = symbol_in(interpreter, #name))
    return interpreter PYTHON_FUNCTIONS(FIND);
}

/* ---- The hook ---- */

static uintptr_t number_in(PyObject *keywords, const char *name) {
    PyObject *value = keywords ? PyDict_GetItemString(keywords, name) : NULL;
    uintptr_t number = value ? PyLong_AsUnsignedLongMask(value) : 0;
    if (number == UINTPTR_MAX) PyErr_Clear();
    return number;
}

static PyObject *after_malloc(PyObject *self, PyObject *arguments, PyObject *keywords) {
    (void)self, (void)arguments;
    uintptr_t block = number_in(keywords, "mem_ptr");
    pools_hear(ROW_POOL_CUPY);
    if (block)
        record_acquire(record_domain(ROW_POOL_CUPY, ""), (int)number_in(keywords, "device_id"),
                       block, number_in(keywords, "mem_size"), HOOK_FRAME);
    else if (number_in(keywords, "mem_size"))
        cuda_pool_failed(ROW_POOL_CUPY, (int)number_in(keywords, "device_id"),
                         number_in(keywords, "mem_size"), HOOK_FRAME);
    return Py_BuildValue("");
}

static PyObject *before_free(PyObject *self, PyObject *arguments, PyObject *keywords) {
    (void)self, (void)arguments;
    record_release(record_domain(ROW_POOL_CUPY, ""), number_in(keywords, "mem_ptr"));
    return Py_BuildValue("");
}

/* One of CuPy's own class, so that the methods which seep does not know of do nothing. Returns a
 * dictionary that holds it, or NULL. */
static PyObject *make_hooks(PyObject *module) {
    static PyMethodDef methods[] = {
        {"malloc_postprocess", after_malloc, METH_VARARGS_AND_KEYWORDS},
        {"free_preprocess", before_free, METH_VARARGS_AND_KEYWORDS},
    };
    PyObject *hook = PyObject_CallMethod(module, "MemoryHook", NULL);
    bool is_whole = hook;
    for (size_t i = 0; is_whole && i < COUNT(methods); i++) {
        PyObject *method = PyCFunction_NewEx(&methods[i], NULL, NULL);
        is_whole = method && PyObject_SetAttrString(hook, methods[i].name, method) == 0;
        Py_DecRef(method);
    }
    PyObject *hooks = is_whole ? Py_BuildValue("{sO}", "libseep.so", hook) : NULL;
    Py_DecRef(hook);
    return hooks;
}

/* ---- What the pool asks ---- */

static PyObject *own_hooks;
static int (*program_has_hooks)(int skips_dispatch);
static PyObject *(*program_hooks)(int skips_dispatch);

static int has_hooks(int skips_dispatch) { return (void)skips_dispatch, true; }

static PyObject *all_hooks(int skips_dispatch) {
    if (!program_has_hooks(skips_dispatch)) return Py_IncRef(own_hooks), own_hooks;
    PyObject *theirs = program_hooks(skips_dispatch);
    PyObject *all = theirs ? PyDict_Copy(own_hooks) : NULL;
    if (all && PyDict_Update(all, theirs) != 0) Py_DecRef(all), all = NULL;
    Py_DecRef(theirs);
    return all;
}

/* Cython exports a C function as a capsule, whose name is the function's type. */
typedef struct {
    PyObject *asks, *lists;
} Capsules;

/* Returns false for a CuPy in which either function has changed, which is left alone. */
static bool prepare(Capsules *capsules) {
    PyObject *module = PyImport_ImportModule(HOOKS_MODULE);
    PyObject *exports = module ? PyObject_GetAttrString(module, "__pyx_capi__") : NULL;
    bool is_known =
        exports && (capsules->asks = PyDict_GetItemString(exports, "_has_memory_hooks")) &&
        (capsules->lists = PyDict_GetItemString(exports, "get_memory_hooks")) &&
        (program_has_hooks =
             PyCapsule_GetPointer(capsules->asks, "int (int __pyx_skip_dispatch)")) &&
        (program_hooks =
             PyCapsule_GetPointer(capsules->lists, "PyObject *(int __pyx_skip_dispatch)")) &&
        (own_hooks = make_hooks(module));
    PyErr_Clear();
    Py_DecRef(exports);
    Py_DecRef(module);
    return is_known;
}

static bool is_pool_module(const char *path) {
    return strstr(path, frameworks[FRAMEWORK_CUPY].library);
}

/* ---- At the import ---- */

static PyObject *(*start_pool_module)(void);

static PyObject *hook_and_start(void) {
    Capsules capsules;
    if (prepare(&capsules)) {
        PyCapsule_SetPointer(capsules.lists, all_hooks);
        PyCapsule_SetPointer(capsules.asks, has_hooks);
    }
    return start_pool_module();
}

void *cupy_wrap_start(void *start, const struct link_map *interpreter) {
    const struct link_map *module = object_at(start);
    bool is_first =
        module && is_pool_module(module->l_name) && SWAP_IF(start_pool_module, NULL, start);
    return is_first && find_functions(interpreter) ? (void *)hook_and_start : start;
}

/* ---- After the import ---- */

/* The variable of the pool's module that holds `function`, or NULL. */
static void **copy_of(const struct dl_phdr_info *module, const void *function) {
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
        uintptr_t start = module->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        for (void **word = (void **)((start + 7) & ~7UL); (uintptr_t)(word + 1) <= end; word++)
            if (*word == function) return word;
    }
    return NULL;
}

static int replace_copies(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    if (!is_pool_module(module->dlpi_name)) return 0;
    void **asks = copy_of(module, program_has_hooks), **lists = copy_of(module, program_hooks);
    if (asks && lists && segments_store(module, lists, all_hooks))
        segments_store(module, asks, has_hooks);
    return 1;
}

void cupy_join(const void *in_interpreter) {
    if (!LOAD(start_pool_module) && !own_hooks && find_functions(object_at(in_interpreter)) &&
        PyDict_GetItemString(PyImport_GetModuleDict(), POOL_MODULE) && prepare(&(Capsules){0}))
        dl_iterate_phdr(replace_copies, NULL);
}
