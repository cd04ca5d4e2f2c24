/* The os.thread domain: threads that have been neither joined nor detached. Such a thread keeps its
 * stack after it ends. The key is its pthread_t, and the size is that of its stack. */
#include "hooks/next.h"
#include "record/record.h"

static int domain(void) { return record_domain(ROW_OS_THREAD, ""); }

/* `before` is a stamp from before the real call, because the thread may detach itself at once. It
 * may then have freed `*made` too. A pthread_t is an address, which tells it from what free left.
 */
static void created(const pthread_t *made, const pthread_attr_t *given, uint64_t before,
                    void *frame) {
    pthread_t thread = sys_readable((uintptr_t)made) ? LOAD(*made) : 0;
    pthread_attr_t defaults;
    size_t stack = 0;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(given ? given : &defaults, &stack);
    if (sys_readable(thread)) record_acquire_at(domain(), before, thread, stack, frame);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *given, void *(*start)(void *),
                          void *argument) {
    pthread_attr_t copy = given ? *given : (pthread_attr_t){0}; /* the thread may free it */
    int state = PTHREAD_CREATE_JOINABLE;
    if (given) pthread_attr_getdetachstate(given, &state);
    uint64_t before = record_stamp();
    int error = NEXT(pthread_create)(thread, given, start, argument);
    if (!error && state == PTHREAD_CREATE_JOINABLE && !FROM_ALLOCATOR())
        created(thread, given ? &copy : NULL, before, HOOK_FRAME);
    return error;
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t start, void *argument) {
    uint64_t before = record_stamp();
    int result = NEXT(thrd_create)(thread, start, argument);
    if (result == thrd_success) created(thread, NULL, before, HOOK_FRAME);
    return result;
}

/* All of these return 0 on success. */
#define DEFINE_RELEASING(name, parameters, arguments) \
    EXPORT int name parameters {                      \
        record_release(domain(), thread);             \
        int error = NEXT(name) arguments;             \
        if (error) record_undo(domain(), thread);     \
        return error;                                 \
    }

DEFINE_RELEASING(pthread_join, (pthread_t thread, void **result), (thread, result))
DEFINE_RELEASING(pthread_tryjoin_np, (pthread_t thread, void **result), (thread, result))
DEFINE_RELEASING(pthread_timedjoin_np,
                 (pthread_t thread, void **result, const struct timespec *until),
                 (thread, result, until))
DEFINE_RELEASING(pthread_clockjoin_np,
                 (pthread_t thread, void **result, clockid_t clock, const struct timespec *until),
                 (thread, result, clock, until))
DEFINE_RELEASING(pthread_detach, (pthread_t thread), (thread))
DEFINE_RELEASING(thrd_join, (thrd_t thread, int *result), (thread, result))
DEFINE_RELEASING(thrd_detach, (thrd_t thread), (thread))
