/* libunwind, in a link-map namespace of its own. There its _Unwind_* exports cannot take over C++
 * exceptions, and a program that ships another libunwind.so.8 still gets its own. The imports that
 * would disturb the program are replaced below. */
#include "site/unwind.h"

#include "base/config.h"
#include "base/symbols.h"
#include "site/modules.h"
#include "site/rules.h"
#include "site/stacks.h"
#include "trace/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

enum { OWN_FRAMES = 8, NO_PIPE = INT_MAX };

bool unwind_with_libunwind;
static int (*backtrace)(void **addresses, int capacity);

/* libunwind iterates to find the object that holds one address, the first field of `data`. The
 * real function would take the loader's lock. */
static int iterate_one_object(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
    const struct link_map *object = object_at(*(void **)data);
    int count = 0;
    const ElfW(Phdr) *headers = object ? object_headers(object, &count) : NULL;
    if (!headers) return 0;
    struct dl_phdr_info info = {.dlpi_addr = object->l_addr,
                                .dlpi_name = object->l_name,
                                .dlpi_phdr = headers,
                                .dlpi_phnum = count};
    return visit(&info, offsetof(struct dl_phdr_info, dlpi_adds), data);
}

/* libunwind tests an address by writing it to a pipe, on descriptors that programs close and
 * reuse. It gets a pipe that does not exist, and a probe in place of the write. */
static int open_no_pipe(int ends[2]) {
    ends[0] = ends[1] = NO_PIPE;
    return 0;
}

static ssize_t read_unless_pipe(int descriptor, void *bytes, size_t size) {
    return descriptor == NO_PIPE ? 1 : syscall(SYS_read, descriptor, bytes, size);
}

static ssize_t probe_address(int descriptor, const void *address) {
    errno = EFAULT;
    return descriptor == NO_PIPE && sys_readable((uintptr_t)address) ? 1 : -1;
}

static long syscall_or_probe(long number, long a, long b, long c, long d, long e, long f) {
    return number == SYS_write ? probe_address((int)a, (void *)b)
                               : syscall(number, a, b, c, d, e, f);
}

static void *replacement_for(const char *name) {
    const struct {
        const char *name;
        void *function;
    } replacements[] = {
        {"dl_iterate_phdr", iterate_one_object},
        {"pipe2", open_no_pipe},
        {"read", read_unless_pipe},
        {"syscall", syscall_or_probe},
        /* The namespace has a second libc, whose keys would collide with the program's. */
        {"pthread_key_create", pthread_key_create},
        {"pthread_getspecific", pthread_getspecific},
        {"pthread_setspecific", pthread_setspecific},
        {"__errno_location", __errno_location},
    };
    for (size_t i = 0; i < COUNT(replacements); i++)
        if (strcmp(name, replacements[i].name) == 0) return replacements[i].function;
    return NULL;
}

/* A wheel has a copy beside the shim. The shim has no search path of its own for that, as it would
 * also serve the libraries that the shim opens for the program. */
static struct link_map *open_libunwind(void) {
    static char beside[PATH_MAX];
    static const char name[] = "libunwind.so.8";
    text_join(beside, sizeof beside - sizeof name, object_self()->l_name, NULL);
    char *slash = strrchr(beside, '/');
    if (slash) memcpy(slash + 1, name, sizeof name);
    bool is_there = slash && sys_exists(beside);
    return dlmopen(LM_ID_NEWLM, is_there ? beside : name, RTLD_NOW);
}

void unwind_load_portable(void) {
    if (!config.libunwind) return;
#ifndef __x86_64__
    return trace_warn(NOTE_WARNING, "libunwind is for x86-64 only; using the built-in unwinder");
#endif
    Thread *paused = thread_pause();
    struct link_map *library = open_libunwind();
    if (library) {
        symbol_rebind_imports(library, replacement_for);
        backtrace = symbol_in(library, "unw_backtrace");
    } else {
        dlerror();
    }
    thread_resume(paused);
    if (backtrace)
        STORE(unwind_with_libunwind, true);
    else
        trace_warn(NOTE_WARNING, "libunwind.so.8 could not be loaded; using the built-in unwinder");
}

void unwind_portable(Thread *thread, void *const *frame) {
    Unwinder *unwinder = &stacks_of(thread)->unwinder;
    _Static_assert(sizeof unwinder->fresh > (TRACE_MAX_DEPTH + OWN_FRAMES) * sizeof(void *), "");
    void **addresses = (void **)unwinder->fresh;
    int saved = errno, first = 0, depth = 0;
    thread->state = THREAD_PAUSED; /* libunwind's caches come from the heap and mmap */
    int end = backtrace(addresses, TRACE_MAX_DEPTH + OWN_FRAMES);
    thread->state = THREAD_BUSY;
    errno = saved;

    /* Some versions give the call's address, one less than the return address. */
    while (first < end && (uintptr_t)frame[1] - (uintptr_t)addresses[first] > 1) first++;
    if (first == end) addresses[first = 0] = frame[1], end = 1;
    uintptr_t adjust = (uintptr_t)frame[1] - (uintptr_t)addresses[first];
    uint64_t hash = 0;
    if (end - first > TRACE_MAX_DEPTH) {
        end = first + TRACE_MAX_DEPTH;
        hash = stack_hash(hash, FRAME_CUT);
        unwinder->frames[depth++] = (Frame){.hash = hash, .word = FRAME_CUT};
    }
    unwinder->first_eval = depth;
    while (end-- > first) {
        uintptr_t pc = (uintptr_t)addresses[end] + adjust,
                  callee = end > first ? (uintptr_t)addresses[end - 1] : 0;
        if (pc <= 1) continue;
        if (callee && rule_for(callee + adjust).step == STEP_SIGNAL) pc += !adjust;
        hash = frame_name(unwinder, depth++, hash, rule_for(pc), pc);
    }
    unwinder->depth = depth;
    unwinder->reusable = 0;
}
