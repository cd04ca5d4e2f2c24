/* Stage: makes a function that no table leads to call a hook.
 *
 * In:  a loaded file's own symbols (file_symbols.h), and a hook for some of its functions.
 * Out: a jump at the start of each of those, and a way to call it as it was.
 *
 * A *patch* is that jump. It takes the place of the function's first instructions, its *window*,
 * which move to a *detour* nearby. The detour also hands the hook its context. Only x86-64 has
 * patches. */
#pragma once

#include "attach_protocol.h"
#include "base/base.h"

enum { DETOUR_SIZE = 96 };

/* The context comes in a register that no function of integers and pointers uses. */
typedef struct {
    long first, second;
} PatchResult;
typedef PatchResult PatchHook(long a, long b, long c, long d, long e, long f, double context);
typedef PatchResult PatchedFunction(long a, long b, long c, long d, long e, long f);

INLINE void *patch_context(double context) {
    void *pointer;
    __builtin_memcpy(&pointer, &context, sizeof pointer);
    return pointer;
}

/* Writable memory for `count` detours, well within a jump of all from `start` to `end`; or NULL. */
uint8_t *detours_map(uintptr_t start, uintptr_t end, size_t count);
/* Makes them code. */
bool detours_seal(uint8_t *detours, size_t count);
void detours_unmap(uint8_t *detours, size_t count);

/* Fills in `patch` and `detour`, and changes nothing else. Returns the function as it was, or NULL
 * if it cannot be patched safely. Its segment ends at `code_end`. */
PatchedFunction *patch_prepare(Patch *patch, uint8_t *detour, const uint8_t *function, size_t size,
                               const uint8_t *code_end, PatchHook *hook, void *context);

/* Writes all of them or none. No other thread may be in any of the windows. */
bool patches_write(const Patch *patches, size_t count);
bool patch_is_written(const Patch *patch);
