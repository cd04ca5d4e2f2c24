/* Frames and stacks by name. Both are interned and never freed: equal ones are the same pointer. */
#pragma once

#include "base/base.h"

enum {
    IS_PYTHON = 1,
    IS_INLINED = 2,
    IS_USER = 4,         /* in the program or the user's scripts, not in an installed library */
    IS_PLUMBING = 8,     /* says nothing about a leak: C++ templates, thread start-up, libffi */
    IS_INTERPRETER = 16, /* one of an interpreter's own C functions */
    IS_EVAL_LOOP = 32,   /* the C function that runs Python frames */
    IS_ALLOCATOR = 64,   /* operator new, or jemalloc's own code */
    IS_SCRIPT = 128,     /* in a script, whose lines say more than the native code below them */
    IS_EVENT_LOOP = 256, /* it runs tasks, which have nothing to do with its callers */
    IS_IMPORT = 512,     /* it imports a Python module */
    IS_INSTALLED = 1024, /* in a program that came with the system or an environment */
    IS_SHUTDOWN = 2048,  /* it ends the Python interpreter */
    IS_WAIT = 4096,      /* it is no code: the frames outside it are those of a thread that waits */
};

/* Texts are valid UTF-8, and NULL if unknown. */
typedef struct {
    const char *function, *symbol, *file, *module; /* `symbol` is the mangled name */
    uint64_t offset; /* in the module, or the address of generated code; 0 if there is a line */
    int line;        /* 0 if unknown */
    unsigned flags;
} Frame;

typedef struct {
    int depth;
    const Frame *frames[]; /* innermost first */
} Stack;

const Frame *frame_intern(Frame frame);
const Stack *stack_intern(const Frame *const *frames, int depth);

/* Stands for the function that a frame is in; or, where that has no name, for the frame alone. */
static inline const void *frame_code(const Frame *frame) {
    return frame->function ? (const void *)frame->function : frame;
}

/* The frame that stands for those past the depth limit. */
const Frame *cut_frame(void);

/* The index of the innermost frame in the user's code, or -1. A script's line wins over C. */
int stack_user_frame(const Stack *stack);

/* The index of the innermost frame that is not plumbing, or -1. */
int stack_maker(const Stack *stack);

bool stack_has(const Stack *stack, unsigned flag);
/* Whether code that the user can change made the allocation itself, or is anywhere in its stack. */
bool stack_is_users(const Stack *stack);
bool stack_has_users_code(const Stack *stack);

/* "read_chunk", or "libstore.so+0x1a2b" without a name. Valid as long as `text` results are. */
const char *frame_name(const Frame *frame);
/* "reader.c:88", or "". */
const char *frame_place(const Frame *frame);
/* The installed Python package that a frame is in, such as "aiohttp"; or NULL. Interned. */
const char *frame_package(const Frame *frame);
/* By its whole name, or without its parameters, or without its scope too. */
bool frame_is_called(const Frame *frame, const char *name);
bool frame_is_rust(const Frame *frame);
