/* Joins the stages: the only calls that go from an earlier one to a later, and the constructor. */
#include "gpu/gpu.h"
#include "hooks/hooks.h"
#include "image/environment.h"
#include "image/image.h"
#include "record/park.h"
#include "site/stacks.h"

#include <errno.h>

const ThreadUpcalls thread_upcalls = {.image_ready = image_ready,
                                      .stacks_size = sizeof(Stacks),
                                      .stacks_adopt = stacks_adopt,
                                      .stacks_repair = stacks_repair};

void (*const python_upcall_running)(const struct link_map *interpreter) = pymalloc_hook;
void (*const python_upcall_ending)(void) = park_at_end;

__attribute__((constructor)) static void start(void) {
    int saved = errno;
    if (image_ready()) {
        image_follow();
        environment_settle();
        unwind_load_portable();
        opencl_offer_layer();
    }
    errno = saved;
}
