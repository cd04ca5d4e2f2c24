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
    bool is_over;
} Patching;

static bool is_in_the_way(const FrozenThread *thread, const Patch *patch) {
#ifdef __x86_64__
    return thread->registers.rip - patch->address - 1 < PATCH_SIZE - 1;
#else
    return (void)thread, (void)patch, true;
#endif
}

/* The shim goes by the last patch, so it takes none for written unless all are. */
static void write_patches(const GArray *threads, void *context) {
    Patching *patching = context;
    FOR_EACH_VALUE (Patch, patch, patching->patches)
        FOR_EACH_VALUE (FrozenThread, thread, threads)
            if (is_in_the_way(thread, patch)) return;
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
        Patching patching = {target->memory, patches};
        if (!remote_read(target->memory, waiting.lists[i].patches, patches->data,
                         patches->len * sizeof(Patch)))
            continue;
        for (int tries = 0; tries < MOST_TRIES && !patching.is_over; tries++) {
            if (tries) g_usleep(REST_US);
            if (!freeze_would_cut_transfer(target->pid) &&
                freeze(target->pid, write_patches, &patching))
                return;
        }
    }
}
