#include "gpu/hook.h"

#include "base/symbols.h"
#include "trace/thread.h"

#include <errno.h>
#include <string.h>

/* Stands for the innermost call that this thread is in. */
static __thread Word running __attribute__((tls_model("initial-exec")));

/* A free route if there is one, or else one whose library has been unloaded. */
static int claim_route(Route *routes, void *real) {
    for (int i = 0; i < ROUTES; i++)
        if (SWAP_IF(routes[i].real, NULL, real) || LOAD(routes[i].real) == real) return i;
    for (int i = 0; i < ROUTES; i++) {
        void *old = LOAD(routes[i].real);
        if (LOAD(routes[i].in_library) && !object_at(old) && SWAP_IF(routes[i].real, old, real))
            return i;
    }
    return -1;
}

void *hook_wrap(const Hook *hook, void *real, const void *context) {
    static bool warned;
    const struct link_map *library = object_at(real);
    if (!real || library == object_self()) return real;
    int route = claim_route(hook->routes, real);
    if (route < 0) {
        if (SWAP_IF(warned, false, true))
            trace_warn(NOTE_GAP,
                       "more than 4 copies of a GPU function; the later ones are not recorded");
        return real;
    }
    STORE(hook->routes[route].context, context);
    STORE(hook->routes[route].in_library, library != NULL);
    return hook->wrappers[route];
}

void hook_table(void **table, size_t length, const HookSlot *hooks, size_t count,
                const void *context) {
    for (const HookSlot *entry = hooks; entry < hooks + count; entry++) {
        if ((size_t)entry->slot >= length) continue;
        void *real = table[entry->slot], *wrapper = hook_wrap(entry->hook, real, context);
        if (wrapper != real) object_store(&table[entry->slot], wrapper);
    }
}

Word call_forward(Call *call) {
    /* The caller removes stack arguments, so a function does not notice the spare ones. */
    Word (*real)(WORDS_14(Word)) = call->real, *words = call->words;
    call->before = objects_now();
    errno = call->error_number;
    call->result = real(words[0], words[1], words[2], words[3], words[4], words[5], words[6],
                        words[7], words[8], words[9], words[10], words[11], words[12], words[13]);
    call->error_number = errno;
    return call->result;
}

Word call_forward_hiding_backing(Call *call) {
    Thread *thread = thread_pause();
    if (!thread) return call_forward(call);
    thread_resume(thread);
    bool outer = thread->in_driver;
    thread->in_driver = true;
    call_forward(call);
    thread->in_driver = outer;
    return call->result;
}

Word hook_run(const Hook *hook, const Route *route, const Word *words, void *frame) {
    Call call = {.hook = hook,
                 .real = LOAD(route->real),
                 .context = LOAD(route->context),
                 .frame = frame,
                 .error_number = errno};
    memcpy(call.words, words, hook->arity * sizeof *words);

    /* A library that forwards to the driver brings the same call here twice. Other calls from
     * inside the driver are the program's callbacks, and count. */
    Word outer = running;
    running = (Word)hook + words[0] * TRACE_MIXER;
    if (running == outer)
        call_forward(&call);
    else
        hook->action(&call);
    running = outer;
    errno = call.error_number;
    return call.result;
}
