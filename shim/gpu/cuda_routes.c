/* The three ways to a driver function: by linking, which finds the exports below; by dlsym
 * (lookup.c); and by cuGetProcAddress, which is how the CUDA runtime gets all of its own.
 *
 * cuInit is not exported, so a program that probes for it is not misled. */
#include "gpu/cuda.h"
#include "gpu/loaded.h"

#include <string.h>

typedef struct {
    const Hook *hook;
    const char *bare_name;
    int version;
    bool per_thread;
} Variant;

static Word run_linked(const Hook *hook, void **cache, const Word *words, void *frame) {
    Route route = {.real = loaded_next(hook->name, cache)};
    return route.real ? hook_run(hook, &route, words, frame) : CUDA_NO_DEVICE;
}

#define DEFINE_EXPORT(name, arity, action, kind, at)                                    \
    DEFINE_HOOK(name, arity, action, kind, at)                                          \
    EXPORT Word name(WORDS_##arity(Word));                                              \
    Word name(WORDS_##arity(Word)) {                                                    \
        static void *cache;                                                             \
        return run_linked(&name##_hook, &cache, (Word[]){WORDS_##arity()}, HOOK_FRAME); \
    }

#define CUDA(name, suffix, version, ...) DEFINE_EXPORT(name##suffix, __VA_ARGS__)
#define CUDA_STREAMED(name, version, ...) \
    DEFINE_EXPORT(name, __VA_ARGS__) DEFINE_EXPORT(name##_ptsz, __VA_ARGS__)
#include "gpu/cuda.def"
#undef CUDA
#undef CUDA_STREAMED

#define CUDA(name, suffix, version, ...) {&name##suffix##_hook, #name, version, false},
#define CUDA_STREAMED(name, version, ...) \
    {&name##_hook, #name, version, false}, {&name##_ptsz_hook, #name, version, true},
static const Variant variants[] = {
#include "gpu/cuda.def"
};

const Hook *cuda_hook_named(const char *name) {
    for (size_t i = 0; i < COUNT(variants); i++)
        if (strcmp(variants[i].hook->name, name) == 0) return variants[i].hook;
    return NULL;
}

/* The newest variant that is not too new, and its twin if that is wanted. */
static const Hook *hook_for_query(const char *name, int version, bool per_thread) {
    const Variant *best = NULL;
    for (const Variant *variant = variants; variant < variants + COUNT(variants); variant++)
        if (variant->version <= version && (per_thread || !variant->per_thread) &&
            (!best || variant->version >= best->version) && strcmp(variant->bare_name, name) == 0)
            best = variant;
    return best ? best->hook : NULL;
}

/* A version that seep does not know may have changed the arguments. It has not if the newest known
 * version gives the same function. */
static bool is_known_variant(const Call *query, const void *function) {
    if ((int)query->words[2] <= CUDA_KNOWN_VERSION) return true;
    void *known = NULL;
    int status;
    Call again = *query;
    again.words[1] = (Word)&known;
    again.words[2] = CUDA_KNOWN_VERSION;
    again.words[4] = (Word)&status;
    return call_succeeds(&again) && known == function;
}

void cuda_resolve(Call *call) {
    static bool warned;
    const char *name = (const char *)call->words[0];
    void **function = (void **)call->words[1];
    if (!call_succeeds(call) || !name || !function || !*function) return;
    const Hook *hook =
        hook_for_query(name, (int)call->words[2], call->words[3] & CUDA_WANTS_PER_THREAD);
    if (!hook) return;
    if (is_known_variant(call, *function)) {
        *function = hook_wrap(hook, *function, NULL);
    } else if (SWAP_IF(warned, false, true)) {
        char text[160];
        text_join(text, sizeof text, "this driver's ", name,
                  " is newer than seep and is not recorded; CUDA figures may be wrong", NULL);
        trace_warn(NOTE_GAP, text);
    }
}

bool cuda_ask(const Call *call, const char *name, Word first, Word second, Word third) {
    const struct link_map *driver = object_at(call->real);
    int (*function)(Word, Word, Word) = driver ? symbol_in(driver, name) : NULL;
    /* The call went to an interposer, which defines only what it needs. */
    if (!function) function = loaded_next(name, &(void *){NULL});
    return function && function(first, second, third) == 0;
}
