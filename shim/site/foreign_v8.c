/* Node's JavaScript, for the memory of Buffers and ArrayBuffers. V8 takes that straight from a
 * script's call, so no object is moving and its frames are whole. Node describes V8's layouts for
 * debuggers, in variables that begin with v8dbg_. */
#include "site/foreign.h"

#include "base/symbols.h"
#include "site/modules.h"
#include "site/rules.h"

#include <stdlib.h>
#include <string.h>

enum { OLDEST = 11, NEWEST = 12 }; /* V8's major versions, as in Node 20 to 23 */
enum { MOST_FRAMES = 24, LONGEST_TEXT = 1024, MOST_STRING_STEPS = 8 };
/* The allocator is called within so many frames of V8's function for such memory. */
enum { ALLOCATOR_FRAMES = 3, LONGEST_ALLOCATING_FUNCTION = 1024 };

/* An object's address plus one; or else a small integer, which is even. */
typedef uintptr_t Tagged;

/* Each row is X(field, its name, another name). */
#define CONSTANTS(X)                                                         \
    X(context, "off_fp_context", "")                                         \
    X(function, "off_fp_function", "")                                       \
    X(type, "class_Map__instance_type__uint16_t", "")                        \
    X(shared, "class_JSFunction__shared__SharedFunctionInfo", "")            \
    X(shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", "") \
    X(script, "class_SharedFunctionInfo__script_or_debug_info__HeapObject",  \
      "class_SharedFunctionInfo__script__Tagged_HeapObject_")                \
    X(script_type, "type_Script__SCRIPT_TYPE", "")                           \
    X(script_name, "class_Script__name__Object", "")                         \
    X(first_other_type, "FirstNonstringType", "")                            \
    X(form_mask, "StringRepresentationMask", "")                             \
    X(plain, "SeqStringTag", "")                                             \
    X(joined, "ConsStringTag", "")                                           \
    X(thin, "ThinStringTag", "")                                             \
    X(is_narrow, "OneByteStringTag", "")                                     \
    X(length, "class_String__length__int32_t", "")                           \
    X(characters, "class_SeqOneByteString__chars__char", "")                 \
    X(inner, "class_ConsString__first__String", "") /* a thin string has its own there too */

/* A class with a destructor is returned through a hidden first argument. */
static struct {
#define FIELD_FOR(field, ...) int field;
    CONSTANTS(FIELD_FOR)
    void (*name_of)(char **name, const Tagged *shared);
    int (*position_of)(const Tagged *shared), (*line_at)(const Tagged *script, int position);
    void (*free_name)(void *name);
    uintptr_t allocate;
    CodeRange code;
} v8;

static bool find_constant(const struct link_map *object, int *field, const char *name,
                          const char *other) {
    char whole[128];
    text_join(whole, sizeof whole, "v8dbg_", name, NULL);
    const int *found = symbol_in(object, whole);
    text_join(whole, sizeof whole, "v8dbg_", other, NULL);
    if (!found) found = symbol_in(object, whole);
    if (found) *field = *found;
    return found;
}

static bool notice(const struct link_map *object, bool *is_readable) {
    const char *(*version)(void) = symbol_in(object, "_ZN2v82V810GetVersionEv");
    if (!version) return false;
    int major = 0;
    for (const char *digit = version(); *digit >= '0' && *digit <= '9'; digit++)
        major = 10 * major + *digit - '0';
    v8.code = code_around(version);
#define FIND(field, name, other) &&find_constant(object, &v8.field, name, other)
    *is_readable =
        major >= OLDEST && major <= NEWEST && !unwind_with_libunwind CONSTANTS(FIND) &&
        (v8.name_of = symbol_in(object, "_ZNK2v88internal18SharedFunctionInfo13DebugNameCStrEv")) &&
        (v8.position_of =
             symbol_in(object, "_ZNK2v88internal18SharedFunctionInfo13StartPositionEv")) &&
        (v8.line_at = symbol_in(object, "_ZNK2v88internal6Script13GetLineNumberEi")) &&
        (v8.free_name = symbol_in(object, "_ZdaPv") ?: (void *)free) &&
        (v8.allocate = (uintptr_t)symbol_in(
             object, "_ZN2v88internal4Heap28AllocateExternalBackingStoreERKSt8functionIFPvmEEm"));
#ifndef __x86_64__
    *is_readable = false;
#endif
    if (!*is_readable) foreign_warn("Node");
    return true;
}

/* ---- Objects ---- */

static const void *place(Tagged object, int offset) { return (const char *)object - 1 + offset; }

/* 0 if there is no object. */
static Tagged field(Tagged object, int offset) {
    return object % 8 == 1 && sys_readable((uintptr_t)place(object, offset))
               ? *(const Tagged *)place(object, offset)
               : 0;
}

/* -1 if there is no object. */
static int type_of(Tagged object) {
    Tagged map = field(object, 0);
    return field(map, 0) ? *(const uint16_t *)place(map, v8.type) : -1;
}

/* Node's own scripts may have their names outside the heap. */
static ForeignText name_of_script(Tagged script) {
    Tagged string = field(script, v8.script_name);
    for (int steps = 0, type;
         steps < MOST_STRING_STEPS && (type = type_of(string)) >= 0 && type < v8.first_other_type;
         steps++, string = field(string, v8.inner)) {
        int form = type & v8.form_mask;
        if (form == v8.joined || form == v8.thin) continue;
        size_t length = *(const uint32_t *)place(string, v8.length),
               width = type & v8.is_narrow ? 1 : 2;
        if (form != v8.plain || length > LONGEST_TEXT) break;
        return (ForeignText){place(string, v8.characters), length * width, width};
    }
    return (ForeignText){"node:", strlen("node:")};
}

/* ---- Frames ---- */

/* Finding a line may read the whole script. An entry has half of a hash, and then the line. */
static uint32_t first_line(uint32_t function, Tagged shared, Tagged script) {
    PER_IMAGE static uint64_t known[1 << 12];
    int position = v8.position_of(&shared);
    uint64_t hash = stack_hash(function * TRACE_MIXER, position),
             *place = &known[hash % COUNT(known)], entry = LOAD(*place);
    if ((entry ^ hash) >> 32)
        STORE(*place, entry = hash >> 32 << 32 | (uint32_t)(v8.line_at(&script, position) + 1));
    return (uint32_t)entry;
}

static void add_function(Thread *thread, Tagged function, ForeignStack *stack) {
    Tagged shared = field(function, v8.shared),
           script = type_of(shared) == v8.shared_type ? field(shared, v8.script) : 0;
    if (type_of(script) != v8.script_type) return;
    char *name = NULL;
    Thread *paused = thread->state == THREAD_BUSY ? thread : NULL;
    if (paused) paused->state = THREAD_PAUSED;
    v8.name_of(&name, &shared);
    const char *shown = name && *name ? name : "<anonymous>";
    if (paused) paused->state = THREAD_BUSY;
    uint32_t id = foreign_function(thread, (ForeignText){shown, strnlen(shown, LONGEST_TEXT)},
                                   name_of_script(script));
    if (paused) paused->state = THREAD_PAUSED;
    v8.free_name(name);
    if (paused) paused->state = THREAD_BUSY;
    foreign_add_script(stack, id, first_line(id, shared, script));
}

/* V8's code has no rules for unwinding. A frame of a script has its context where others have a
 * small integer. Returns the function, or 0. */
static Tagged function_in(const Unwinder *unwinder, const Frame *frame) {
    Rule rule = rule_for(frame->pc);
    uintptr_t lowest = frame->bp + v8.function;
    if (rule.step != STEP_GUESS || (rule.module && !code_holds(&v8.code, (void *)frame->pc)) ||
        lowest < frame->sp || frame->bp % 8 || frame->bp >= unwinder->own_top ||
        frame->sp < unwinder->own_low)
        return 0;
    return *(Tagged *)(frame->bp + v8.context) % 2 ? *(Tagged *)lowest : 0;
}

static bool is_for_a_buffer(const Unwinder *unwinder) {
    for (int i = unwinder->depth - 1; i >= 0 && i >= unwinder->depth - ALLOCATOR_FRAMES; i--)
        if (unwinder->frames[i].pc - v8.allocate < LONGEST_ALLOCATING_FUNCTION) return true;
    return false;
}

static void describe(Thread *thread, const Unwinder *unwinder, ForeignStack *stack) {
    if (!is_for_a_buffer(unwinder)) return;
    Tagged functions[MOST_FRAMES];
    int count = 0, native = 0;
    for (int i = unwinder->depth; i-- && count < MOST_FRAMES;) {
        if (!native && rule_for(unwinder->frames[i].pc).step == STEP_GUESS) native = i + 1;
        if (native && (functions[count] = function_in(unwinder, &unwinder->frames[i]))) count++;
    }
    while (count--) add_function(thread, functions[count], stack);
    /* The code of a function changes as it is compiled, and must not split its sites. */
    for (int i = native; stack->script_depth && i < unwinder->depth; i++)
        foreign_add_native(stack, unwinder->frames[i].word);
}

const ForeignRuntime foreign_v8 = {MODULE_V8, notice, describe};
