/* JAX's device arrays. Its pool has no hook, but lives in a plug-in that JAX reaches only through a
 * table of C functions, called PJRT. The buffers that pass there are the pool's blocks, less the
 * scratch memory that a computation gives back by itself. */
#include "gpu/gpu.h"

#include "gpu/hook.h"
#include "gpu/pools.h"

#include <string.h>

/* Functions are only added at the end while the major version stays. Those that are asked have had
 * their places since this minor one. */
enum { KNOWN_MAJOR = 0, LEAST_MINOR = 40 };

typedef struct {
    size_t size;
    void *extensions;
    struct {
        size_t size;
        void *extensions;
        int major, minor;
    } version;
    void *functions[];
} Table;

/* Every function takes a structure that starts so, and returns an error or NULL. */
typedef struct {
    size_t size;
    void *extensions;
    Word subject, answer, length;
} Question;

typedef struct {
    size_t size;
    void *extensions;
    Word executable, options;
    const Word *const *arguments; /* by device, and then by number */
    size_t device_count, argument_count;
    const Word *const *outputs;
} Execution;

#define PJRT(...)
#define PJRT_ASKED(name, slot) ASK_##name = (slot),
enum {
#include "gpu/pjrt.def"
};
#undef PJRT
#undef PJRT_ASKED

static const Kind buffer = {.domain = ROW_POOL_JAX};
/* Its size is the number of its outputs, which the plug-in is slow to tell. */
static const Kind executable = {.domain = NOT_RECORDED, .family = &buffer};

/* ---- Questions to the plug-in ---- */

/* All is 0 if there is no answer. */
static Question ask_at_length(const Call *call, int slot, Word subject) {
    Word (*const *functions)(Question *) = (void *)((const Table *)call->context)->functions;
    Question question = {sizeof question, .subject = subject};
    Word error = subject ? functions[slot](&question) : 0;
    if (error) functions[ASK_Error_Destroy](&(Question){sizeof question, .subject = error});
    return error ? (Question){0} : question;
}

static Word ask(const Call *call, int slot, Word subject) {
    return ask_at_length(call, slot, subject).answer;
}

/* -1 for a buffer in the host's memory. */
static int device_of(const Call *call, Word handle) {
    Question kind = ask_at_length(call, ASK_Memory_Kind, ask(call, ASK_Buffer_Memory, handle));
    if (kind.answer && memmem((const char *)kind.answer, kind.length, "host", strlen("host")))
        return -1;
    int device = (int)ask(call, ASK_Device_LocalHardwareId, ask(call, ASK_Buffer_Device, handle));
    return device < 0 ? -1 : device;
}

static size_t count_outputs(const Call *call, Word loaded) {
    Object known = object_find(&executable, loaded);
    if (known.kind) return known.size;
    Word program = ask(call, ASK_LoadedExecutable_GetExecutable, loaded);
    size_t count = ask(call, ASK_Executable_NumOutputs, program);
    ask(call, ASK_Executable_Destroy, program);
    object_add((Object){&executable, loaded, count}, call->frame);
    return count;
}

/* ---- Actions ---- */

static void add(const Call *call, Word handle) {
    size_t size = ask(call, ASK_Buffer_OnDeviceSizeInBytes, handle);
    if (!size) return;
    pools_hear(buffer.domain);
    object_add((Object){&buffer, handle, size, device_of(call, handle)}, call->frame);
}

/* A buffer that is donated gives its memory to a new one. */
static void end_if_donated(const Call *call, Word handle) {
    if ((uint8_t)ask(call, ASK_Buffer_IsDeleted, handle))
        object_end(&buffer, handle, objects_now());
}

static Word field(const Call *call) {
    const Word *words = (const Word *)call->words[0];
    return words[0] > call->hook->at * sizeof(Word) ? words[call->hook->at] : 0;
}

/* The error stays the caller's. It does not have the size as a number. */
static bool fails(Call *call) {
    enum { RESOURCE_EXHAUSTED = 8 };
    Word error = call_forward(call);
    if ((int)ask(call, ASK_Error_GetCode, error) == RESOURCE_EXHAUSTED)
        cuda_pool_failed(buffer.domain, -1, 0, call->frame);
    return error;
}

static void create(Call *call) {
    if (!fails(call)) add(call, field(call));
}

static void convert(Call *call) {
    if (call_forward(call)) return;
    end_if_donated(call, ((const Question *)call->words[0])->subject);
    add(call, field(call));
}

static void destroy(Call *call) {
    Word handle = field(call);
    if (!call_forward(call)) object_end(&buffer, handle, call->before);
}

static void execute(Call *call) {
    const Execution *run = (const Execution *)call->words[0];
    if (fails(call)) return;
    size_t output_count = count_outputs(call, run->executable);
    for (size_t device = 0; device < run->device_count; device++) {
        for (size_t i = 0; i < run->argument_count; i++)
            end_if_donated(call, run->arguments[device][i]);
        for (size_t i = 0; i < output_count; i++) add(call, run->outputs[device][i]);
    }
}

/* ---- The table ---- */

#define PJRT(name, slot, action, at) DEFINE_HOOK(name, 1, action, NULL, at)
#define PJRT_ASKED(...)
#include "gpu/pjrt.def"
#undef PJRT

#define PJRT(name, slot, ...) {&name##_hook, slot},
static const HookSlot entries[] = {
#include "gpu/pjrt.def"
};

static void wrap_table(Call *call) {
    Table *table = (Table *)call_forward(call);
    if (!table || table->version.major != KNOWN_MAJOR || table->version.minor < LEAST_MINOR) return;
    hook_table(table->functions, (table->size - sizeof *table) / sizeof(void *), entries,
               COUNT(entries), table);
}

DEFINE_HOOK(GetPjrtApi, 1, wrap_table, NULL, 0)

void *pjrt_wrap_start(void *start) { return hook_wrap(&GetPjrtApi_hook, start, NULL); }
