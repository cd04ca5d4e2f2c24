/* Turns a line of a table (cuda.def, opencl.def) into wrappers for a driver function.
 *
 * Every argument and result of these functions is an integer or a pointer, so a wrapper passes
 * machine words along and needs no vendor header. A word that holds an `int` has junk in its upper
 * half: cast before use. */
#pragma once

#include "gpu/objects.h"
#include "record/record.h"

typedef uintptr_t Word;

enum {
    MAX_WORDS = 14,
    /* How many real functions one name can stand for: one for each loader, platform or driver. */
    ROUTES = 4,
};

typedef struct {
    void *real;
    const void *context; /* what the API's actions need to know about this route */
    bool in_library;
} Route;

typedef struct Call Call;

typedef struct {
    const char *name;
    int arity;
    void (*action)(Call *call); /* calls call_forward once, and keeps the books */
    const Kind *kind;
    int at; /* which argument the action is about */
    void *wrappers[ROUTES];
    Route *routes;
} Hook;

struct Call {
    const Hook *hook;
    void *real;
    const void *context;
    void *frame;
    Moment before;
    Word words[MAX_WORDS], result;
    int error_number;
};

/* A function that acts as `real` and runs the hook. Returns `real` if that is NULL or the shim's
 * own, or if the routes are used up. */
void *hook_wrap(const Hook *hook, void *real, const void *context);

/* A hook, and the place of its function in a table; -1 for none. */
typedef struct {
    const Hook *hook;
    int slot;
} HookSlot;

/* Wraps the functions of a library's own table, of `length` slots, in place. */
void hook_table(void **table, size_t length, const HookSlot *hooks, size_t count,
                const void *context);

Word hook_run(const Hook *hook, const Route *route, const Word *words, void *frame);

/* Calls the real function. Returns its result, which is also the wrapper's. */
Word call_forward(Call *call);
/* The same, for one in which the driver may take the host memory behind an object. Those bytes are
 * counted as the object's, and not in `heap` or `mmap`. */
Word call_forward_hiding_backing(Call *call);
/* call_forward for a function that returns a status. Returns whether that was success. */
static inline bool call_succeeds(Call *call) { return (int)call_forward(call) == 0; }

/* The argument that the hook's line points at, or one that follows it. */
static inline Word call_subject(const Call *call, int offset) {
    return call->words[call->hook->at + offset];
}

#define WORDS_1(type) type a
#define WORDS_2(type) WORDS_1(type), type b
#define WORDS_3(type) WORDS_2(type), type c
#define WORDS_4(type) WORDS_3(type), type d
#define WORDS_5(type) WORDS_4(type), type e
#define WORDS_6(type) WORDS_5(type), type f
#define WORDS_7(type) WORDS_6(type), type g
#define WORDS_8(type) WORDS_7(type), type h
#define WORDS_9(type) WORDS_8(type), type i
#define WORDS_10(type) WORDS_9(type), type j
#define WORDS_11(type) WORDS_10(type), type k
#define WORDS_12(type) WORDS_11(type), type l
#define WORDS_13(type) WORDS_12(type), type m
#define WORDS_14(type) WORDS_13(type), type n

#define DEFINE_WRAPPER(name, arity, route)                                              \
    static Word name##_##route(WORDS_##arity(Word)) {                                   \
        return hook_run(&name##_hook, &name##_routes[route], (Word[]){WORDS_##arity()}, \
                        HOOK_FRAME);                                                    \
    }

/* Defines NAME_hook. */
#define DEFINE_HOOK(name, arity, action, kind, at) \
    static const Hook name##_hook;                 \
    static Route name##_routes[ROUTES];            \
    DEFINE_WRAPPER(name, arity, 0)                 \
    DEFINE_WRAPPER(name, arity, 1)                 \
    DEFINE_WRAPPER(name, arity, 2)                 \
    DEFINE_WRAPPER(name, arity, 3)                 \
    static const Hook name##_hook = {              \
        #name, arity, action, kind, at, {name##_0, name##_1, name##_2, name##_3}, name##_routes};
