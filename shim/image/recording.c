#include "image/recording.h"

#include "base/config.h"
#include "hooks/hooks.h"
#include "hooks/next.h"
#include "image/ptracer.h"
#include "record/resident.h"
#include "site/intern.h"
#include "trace/file.h"
#include "trace/fold.h"
#include "trace/sample.h"

#include <errno.h>

/* From shim.ld. */
extern char image_state_start[], image_state_end[];

uint32_t recording_flags(void) {
    return (next.is_bypassed ? TRACE_BYPASSED : 0) |
           (next.allocator.size ? TRACE_OTHER_MALLOC : 0) | (config.holders ? TRACE_HOLDERS : 0) |
           (config.unasked_holders ? TRACE_UNASKED_HOLDERS : 0) |
           (config.thins ? TRACE_THINNED : 0) | (config.python_objects ? TRACE_PYTHON_OBJECTS : 0);
}

void recording_start(void) {
    if (!intern_start()) file_stop(ENOMEM);
    resident_open();
    fold_start();
}

void recording_stop(void) {
    pymalloc_rest();
    resident_close();
    ptracer_withdraw();
    sample_stop();
    intern_stop();
    sys_zero(image_state_start, image_state_end - image_state_start);
    config_read_recording(NULL);
}
