#include "patch/patch.h"

#include "base/sys.h"
#include "patch/instruction.h"

#include <string.h>
#include <sys/mman.h>

enum { JUMP = 0xe9, ESCAPE = 0x0f, LONG_BRANCH = 0x80 };
/* Free addresses are sought below an object, in steps that grow by one part in so many. Above a
 * program they would be in the way of its break. */
enum { FIRST_STEP = 1 << 16, STEP_PARTS = 4, REACH = 3 << 29 };

/* An indirect call must land on this, so it stays. */
static const uint8_t landing[] = {0xf3, 0x0f, 0x1e, 0xfa};

/* ---- Detours ---- */

uint8_t *detours_map(uintptr_t start, uintptr_t end, size_t count) {
    size_t size = sys_whole_pages(count * DETOUR_SIZE);
    for (uintptr_t below = size + FIRST_STEP; below < start && below < REACH;
         below += below / STEP_PARTS) {
        long at = sys(mmap, (start - below) & -sys_page_size(), size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (at < 0) return NULL;
        if ((long)end - at < REACH && at - (long)start < REACH) return (uint8_t *)at;
        sys(munmap, at, size);
    }
    return NULL;
}

bool detours_seal(uint8_t *detours, size_t count) {
    return sys(mprotect, detours, count * DETOUR_SIZE, PROT_READ | PROT_EXEC) == 0;
}

void detours_unmap(uint8_t *detours, size_t count) { sys(munmap, detours, count * DETOUR_SIZE); }

typedef struct {
    uint8_t *at;
    bool is_out_of_reach;
} Writer;

#define PUT(out, ...) put(out, (const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void put(Writer *out, const void *bytes, size_t size) {
    out->at = mempcpy(out->at, bytes, size);
}

/* `rest` more bytes follow it in its instruction. */
static void put_offset(Writer *out, uintptr_t target, size_t rest) {
    int64_t offset = (int64_t)(target - ((uintptr_t)out->at + sizeof(int32_t) + rest));
    out->is_out_of_reach |= offset != (int32_t)offset;
    put(out, &(int32_t){(int32_t)offset}, sizeof(int32_t));
}

static void put_jump(Writer *out, uintptr_t target) { PUT(out, JUMP), put_offset(out, target, 0); }

/* A call returns into the function itself, which alone has rules for unwinding. */
static void put_call(Writer *out, uintptr_t target, uintptr_t back) {
    PUT(out, 0x68), put(out, &(uint32_t){back}, sizeof(uint32_t)); /* push LOW */
    PUT(out, 0xc7, 0x44, 0x24, 0x04);                              /* movl HIGH, 4(%rsp) */
    put(out, &(uint32_t){back >> 32}, sizeof(uint32_t));
    put_jump(out, target);
}

static void put_moved(Writer *out, const uint8_t *from, Instruction moved) {
    size_t rest = moved.size - moved.offset_at - sizeof(int32_t);
    switch (moved.kind) {
    case INSTRUCTION_JUMP: return put_jump(out, moved.target);
    case INSTRUCTION_CALL: return put_call(out, moved.target, (uintptr_t)from + moved.size);
    case INSTRUCTION_BRANCH:
        PUT(out, ESCAPE, LONG_BRANCH | moved.condition);
        return put_offset(out, moved.target, 0);
    case INSTRUCTION_ADDRESSES:
        put(out, from, moved.offset_at), put_offset(out, moved.target, rest);
        return put(out, from + moved.size - rest, rest);
    default: return put(out, from, moved.size);
    }
}

/* It begins with the two words that its code loads. Returns where that code is. */
static uintptr_t put_way_to_hook(Writer *out, PatchHook *hook, void *context) {
    uintptr_t words = (uintptr_t)out->at;
    put(out, (uintptr_t[]){(uintptr_t)context, (uintptr_t)hook}, 2 * sizeof(uintptr_t));
    uintptr_t code = (uintptr_t)out->at;
    PUT(out, 0xf3, 0x0f, 0x7e, 0x05), put_offset(out, words, 0);         /* movq CONTEXT, %xmm0 */
    PUT(out, 0xff, 0x25), put_offset(out, words + sizeof(uintptr_t), 0); /* jmp *HOOK */
    return code;
}

/* ---- Patches ---- */

/* Also true if the function cannot be read to its end. */
static bool jumps_into(const uint8_t *at, const uint8_t *end, uintptr_t window) {
    for (Instruction each; at < end; at += each.size) {
        each = instruction_at(at, end);
        bool is_jump = each.kind != INSTRUCTION_CALL && each.kind != INSTRUCTION_ADDRESSES;
        if (!each.size || (is_jump && each.target - window < PATCH_SIZE)) return true;
    }
    return false;
}

PatchedFunction *patch_prepare(Patch *patch, uint8_t *detour, const uint8_t *function, size_t size,
                               const uint8_t *code_end, PatchHook *hook, void *context) {
#ifndef __x86_64__
    return NULL;
#endif
    bool has_landing = size > sizeof landing && memcmp(function, landing, sizeof landing) == 0;
    const uint8_t *window = function + has_landing * sizeof landing, *end = function + size,
                  *at = window;
    if (jumps_into(window, end, (uintptr_t)window)) return NULL;
    Writer out = {detour};
    uintptr_t way_to_hook = put_way_to_hook(&out, hook, context);
    uint8_t *original = out.at;
    put(&out, landing, sizeof landing);
    for (Instruction moved; at < window + PATCH_SIZE; at += moved.size) {
        moved = instruction_at(at, code_end);
        /* A very short function lends the padding after it. */
        if (!moved.size || moved.kind == INSTRUCTION_PINNED ||
            (at >= end && moved.kind != INSTRUCTION_PADDING))
            return NULL;
        put_moved(&out, at, moved);
    }
    put_jump(&out, (uintptr_t)at);
    *patch = (Patch){(uintptr_t)window, .after = {JUMP}};
    int64_t offset = (int64_t)(way_to_hook - patch->address - PATCH_SIZE);
    memcpy(patch->before, window, PATCH_SIZE);
    memcpy(patch->after + 1, &offset, sizeof(int32_t));
    return out.is_out_of_reach || offset != (int32_t)offset ? NULL : (PatchedFunction *)original;
}

static bool protect(const Patch *patch, int protection) {
    uintptr_t page = patch->address & -sys_page_size();
    return sys(mprotect, page, patch->address + PATCH_SIZE - page, protection) == 0;
}

/* The code stays executable all along: a system may refuse to make it so again. */
bool patches_write(const Patch *patches, size_t count) {
    WITHOUT_SIGNALS;
    size_t open = 0;
    while (open < count && protect(&patches[open], PROT_READ | PROT_WRITE | PROT_EXEC)) open++;
    for (size_t i = 0; i < count && open == count; i++)
        for (int byte = 0; byte < PATCH_SIZE; byte++)
            ((volatile uint8_t *)patches[i].address)[byte] = patches[i].after[byte];
    for (size_t i = 0; i < open; i++) protect(&patches[i], PROT_READ | PROT_EXEC);
    return open == count;
}

bool patch_is_written(const Patch *patch) {
    return sys_readable(patch->address) &&
           memcmp((void *)patch->address, patch->after, PATCH_SIZE) == 0;
}
