/* Reads the calling thread's CPython frames, with or without the GIL, and without Python headers.
 */
#pragma once

#include "site/modules.h"
#include "site/python_layout.h"
#include "site/unwind.h"
#include "trace/thread.h"

#include <link.h>

typedef struct {
    uint64_t place;   /* its instruction, as python_key takes it */
    const char *code; /* NULL for a frame that is not shown */
    uint64_t word;    /* as the trace stores it, but with the offset in the bytecode for the line */
} PythonFrame;

/* `seen` and `frames` start with the outermost frame. */
typedef struct {
    uint64_t key, hash, epoch; /* python_key, python_walk and the code's epoch, as of `seen` */
    /* The last key with IN_IMPORT; its import statement; and the calls in a row that came there. */
    uint64_t import_key, import_place, import_calls;
    const char *import_top, *import_top_code; /* the innermost frame then; NULL after another key */
    int depth;
    PythonFrame seen[TRACE_MAX_DEPTH + 1];
    Frame frames[TRACE_MAX_DEPTH + 1]; /* their hashes; their words only while they are defined */
    const char *running[TRACE_MAX_DEPTH + 1]; /* the interpreter's frames, innermost first */
    struct {
        uint32_t function;
        LineCursor cursor;
    } lines[256]; /* by the function's ID */
} PythonStack;

extern bool python_found;
extern CodeRange python_code;

/* Called once for each interpreter, when a walk first finds it running. start.c fills it in. */
extern void (*const python_upcall_running)(const struct link_map *interpreter);

/* Called for each stack that is unwound while it shuts down. The first come before any variable is
 * cleared. start.c fills it in too. */
extern void (*const python_upcall_ending)(void);

/* Looks for an interpreter in a newly seen object. Returns whether it holds one. */
bool python_notice(const struct link_map *object);
void python_forget(const struct link_map *object);
/* A program can run for long on its small objects alone, and no stack would show its interpreter.
 * So a shim that waits looks for one at its start, and takes that up for each new trace. */
void python_remember(void);
void python_rejoin(void);
INLINE bool python_holds_code(const void *address) { return code_holds(&python_code, address); }
bool python_is_shutting_down(void);
/* Tells a watcher, in the trace's header, where the interpreter is. */
void python_describe(void);

/* `index` is the .eh_frame_hdr of the object that holds `address`. */
Role python_role(const uint8_t *index, uintptr_t address);

/* A quick hash of the frames' own pointers. Equal keys mean equal stacks; 0 means none. */
uint64_t python_key(Thread *thread);
/* Inside the import of an installed module, these two give a key with IN_IMPORT. It stands for the
 * stack of the import statement. The second is for a thread that holds the GIL, whose frames no
 * other can free. */
enum { IN_IMPORT = 1 };
uint64_t python_short_key(Thread *thread);
uint64_t python_key_with_gil(Thread *thread);

/* What finding the running instruction needs, as each small object does. */
typedef struct {
    const char *(*attached_state)(void);
    PythonLayout layout;
} PythonFrames;

extern PythonFrames python_frames;

INLINE const char *python_frame_with_gil(void) {
    const PythonLayout *layout = &python_frames.layout;
    const char *state = python_frames.attached_state();
    const char *frame = state ? FIELD(const char *, state, layout->top_frame) : NULL;
    return frame && layout->cframe_frame >= 0 ? FIELD(const char *, frame, layout->cframe_frame)
                                              : frame;
}

/* A frame's instruction, as one word. From 3.11 it is a pointer into the code. */
INLINE uint64_t python_instruction(const PythonLayout *layout, int minor, const char *frame) {
    if (minor >= 11) return FIELD(uint64_t, frame, layout->instruction);
    return FIELD(uint64_t, frame, layout->code) +
           ((uint64_t)FIELD(uint32_t, frame, layout->instruction) << 44);
}

/* That of the innermost frame; 0 if there is none. */
INLINE uint64_t python_place_with_gil(void) {
    const char *frame = python_frame_with_gil();
    return frame ? python_instruction(&python_frames.layout, python_frames.layout.minor, frame) : 0;
}

/* Where the innermost frame keeps its instruction, with the low half of that in `value`; or NULL.
 */
const uint32_t *python_instruction_field(Thread *thread, uint32_t *value);

/* Fills the thread's PythonStack, and returns a hash that does not depend on where the code lies.
 */
uint64_t python_walk(Thread *thread, uint64_t key);
bool python_is_importing(const PythonStack *stack);
/* The frame as the trace stores it. Call while the frame is still running. */
uint64_t python_frame_word(Thread *thread, const PythonFrame *frame);

/* Finalisation unmaps the frames of threads that still run. Call before any munmap. */
void python_before_unmap(void);
