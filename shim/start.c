/* Joins the stages: the only calls that go from an earlier one to a later, and the ways in that
 * are no hooks. */
#include "base/config.h"
#include "base/symbols.h"
#include "gpu/gpu.h"
#include "hooks/hooks.h"
#include "image/attachment.h"
#include "image/environment.h"
#include "image/image.h"
#include "record/schedule.h"
#include "site/stacks.h"

#include <errno.h>

const ThreadUpcalls thread_upcalls = {.image_ready = image_ready,
                                      .stacks_size = sizeof(Stacks),
                                      .stacks_adopt = stacks_adopt,
                                      .stacks_repair = stacks_repair};

void (*const python_upcall_running)(const struct link_map *interpreter) = pymalloc_hook;
void (*const python_upcall_ending)(void) = schedule_end;
void (*const attachment_upcall_started)(void) = gpu_describe;

__attribute__((constructor)) static void start(void) {
    int saved = errno;
    if (image_ready() || config.waits) {
        image_follow();
        unwind_load_portable();
        if (object_came_late()) {
            gpu_prepare_late();
            rebind_all(gpu_is_linked);
        } else {
            environment_settle();
            opencl_offer_layer();
        }
    }
    errno = saved;
}

/* `seep attach` has a thread call this once it has loaded the shim, and whenever the program makes
 * no call of its own that would notice the wake flag. Returns whether the shim is recording. */
EXPORT int seep_answer(void);

int seep_answer(void) {
    static bool has_joined;
    if (object_came_late() && SWAP_IF(has_joined, false, true)) gpu_join_late();
    return image_ready();
}

/* For a program that has loaded the shim by itself, as the Python package does. `seep attach` can
 * then wake it without ptrace. */
EXPORT void seep_share_wake_flag(void);

void seep_share_wake_flag(void) { wake_flag_share(); }

/* The Python package calls this with the GIL held, and with any function of its interpreter. */
EXPORT void seep_join_python(const void *in_interpreter);

void seep_join_python(const void *in_interpreter) { cupy_join(in_interpreter); }
