/* Writes the patches that a shim which came late has prepared (attach_protocol.h). */
#include "record/attach/internal.h"

#include "attach_protocol.h"
#include "process/freeze.h"

#include <string.h>
#include <unistd.h>

enum { MOST_TRIES = 20, REST_US = 2000, MOST_PATCHES = 1024 };

typedef struct {
    int memory;
    GArray *patches;
    uint64_t lowest, highest; /* of the addresses in their windows */
    bool is_over;
} Patching;

/* So much of a stack is searched for where a signal handler will return to. */
enum { STACK_WORDS = 32 << 10 };

static bool is_in_a_window(const GArray *patches, uint64_t address) {
    FOR_EACH_VALUE (Patch, patch, patches)
        if (address - patch->address - 1 < PATCH_SIZE - 1) return true;
    return false;
}

static bool is_in_the_way(const Patching *patching, const FrozenThread *thread) {
#ifdef __x86_64__
    if (is_in_a_window(patching->patches, thread->registers.rip)) return true;
#endif
    g_autofree uint64_t *words = g_new(uint64_t, STACK_WORDS);
    ssize_t size = pread(patching->memory, words, STACK_WORDS * sizeof *words,
                         (off_t)(thread->sp & -sizeof *words));
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *words; i++)
        if (words[i] - patching->lowest <= patching->highest - patching->lowest &&
            is_in_a_window(patching->patches, words[i]))
            return true;
    return false;
}

/* The shim goes by the last patch, so it takes none for written unless all are. */
static void write_patches(const GArray *threads, void *context) {
    Patching *patching = context;
    FOR_EACH_VALUE (FrozenThread, thread, threads)
        if (is_in_the_way(patching, thread)) return;
    patching->is_over = true;
    /* The library may have been unloaded meanwhile. */
    uint8_t now[PATCH_SIZE];
    FOR_EACH_VALUE (Patch, patch, patching->patches)
        if (!remote_read(patching->memory, patch->address, now, sizeof now) ||
            memcmp(now, patch->before, sizeof now) != 0)
            return;
    FOR_EACH_VALUE (Patch, patch, patching->patches)
        if (pwrite(patching->memory, patch->after, PATCH_SIZE, (off_t)patch->address) != PATCH_SIZE)
            return;
}

void patches_write_waiting(const Target *target) {
    WaitingPatches waiting;
    if (target->untouchable || !target->shim.dynamic ||
        !remote_read(target->memory,
                     remote_symbol(target->memory, &target->shim, ATTACH_WAITING_PATCHES).address,
                     &waiting, sizeof waiting))
        return;
    for (uint64_t i = 0; i < MIN(waiting.count, MOST_PATCH_LISTS); i++) {
        g_autoptr(GArray) patches =
            g_array_set_size(ARRAY_OF(Patch), MIN(waiting.lists[i].count, MOST_PATCHES));
        Patching patching = {target->memory, patches, .lowest = UINT64_MAX};
        if (!remote_read(target->memory, waiting.lists[i].patches, patches->data,
                         patches->len * sizeof(Patch)))
            continue;
        FOR_EACH_VALUE (Patch, patch, patches) {
            patching.lowest = MIN(patching.lowest, patch->address);
            patching.highest = MAX(patching.highest, patch->address + PATCH_SIZE);
        }
        for (int tries = 0; tries < MOST_TRIES && !patching.is_over; tries++) {
            if (tries) g_usleep(REST_US);
            if (!freeze_would_cut_transfer(target->pid) &&
                freeze(target->pid, write_patches, &patching))
                return;
        }
    }
}
