#include "image/attachment.h"

#include "base/config.h"
#include "base/symbols.h"
#include "base/wake_flag.h"
#include "hooks/hooks.h"
#include "image/ptracer.h"
#include "image/recording.h"
#include "image/setup.h"
#include "site/python.h"
#include "sizes.h"
#include "trace/room.h"
#include "trace/sample.h"
#include "trace/trace.h"

#include <errno.h>

enum { ASLEEP, RECORDING, DRAINING };
/* Entering a recorder takes no fence. In this time, every processor's stores have been seen. */
enum { DRAIN_PAUSE_NS = 1000000 };

PER_PROCESS static struct {
    int state, is_stepping;
    uint32_t heard;
    uint64_t answered;    /* the secret of the last request */
    uint64_t drain_at_ns; /* when to see whether the threads have left */
} own;

void attachment_offer(void) {
    wake_flag.version = ATTACH_VERSION;
    if (!object_came_late()) wake_flag_share();
    python_remember();
}

void attachment_forget(void) {
    static bool is_fork;
    if (is_fork) recording_stop(), file_leave();
    is_fork = true;
}

bool attachment_is_recording(void) { return LOAD(own.state) == RECORDING; }

/* Takes over the descriptors. Returns 0 or an error number. */
static int start(Setup *setup, const int files[static SETUP_FILES]) {
    char *settings[CONFIG_MAX_VARIABLES + 1] = {0};
    setup_settings(setup, settings, CONFIG_MAX_VARIABLES);
    int error = !config_read_recording(settings) ? EINVAL : !sample_start() ? ENOMEM : 0;
    built_in_settle();
    room_adopt(files[SETUP_SIZE_FILE], files[SETUP_BOUND_FILE]);
    if (error)
        sys(close, files[SETUP_TRACE]);
    else
        error = file_adopt(files[SETUP_TRACE], setup->path, &setup->header, recording_flags());
    if (error) return recording_stop(), room_leave(), error;
    recording_start();
    uint64_t reader = 0;
    parse_size(environment_get(settings, ATTACH_READER) ?: "", &reader);
    ptracer_offer((long)reader);
    python_rejoin();
    STORE(wake_flag_slept_at, WAKE_FLAG_AWAKE);
    threads_admit();
    STORE(own.state, RECORDING);
    trace_repeat_warnings();
    attachment_upcall_started();
    return 0;
}

static void answer_request(void) {
    Request request = wake_flag.requests[sys_own_pid % WAKE_FLAG_REQUESTS];
    if (request.pid != (uint64_t)sys_own_pid || request.secret == own.answered) return;
    sys_look_for_filters(); /* a filter may have come unseen while the shim slept */
    static Setup setup;
    int files[SETUP_FILES];
    long link = setup_receive(&request, &setup, files);
    if (link < 0) return;
    own.answered = request.secret;
    if (own.state == RECORDING)
        for (int i = 0; i < SETUP_FILES; i++) sys(close, files[i]);
    setup_answer(link, own.state == RECORDING ? EBUSY : start(&setup, files));
}

static void drain_later(void) { STORE(own.drain_at_ns, clock_monotonic_ns() + DRAIN_PAUSE_NS); }

static void step(uint32_t flag_value) {
    if (own.state == RECORDING && (file_stopped() || !file_is_wanted())) {
        threads_bar();
        drain_later();
        STORE(own.state, DRAINING);
        return;
    }
    if (own.state == DRAINING) {
        if (!threads_retire()) return drain_later();
        recording_stop();
        file_let_go();
        STORE(own.state, ASLEEP);
    }
    STORE(own.heard, flag_value);
    answer_request();
    if (own.state == ASLEEP) STORE(wake_flag_slept_at, flag_value);
}

static bool is_step_due(uint32_t flag_value) {
    switch (LOAD(own.state)) {
    case RECORDING: return flag_value != LOAD(own.heard) || file_stopped();
    case DRAINING: return clock_monotonic_ns() >= LOAD(own.drain_at_ns);
    default: return !wake_flag_is_quiet();
    }
}

static SLOW_PATH void take_step(uint32_t flag_value) {
    WITHOUT_SIGNALS;
    int saved = errno;
    if (SWAP_IF(own.is_stepping, 0, 1)) {
        if (is_step_due(flag_value) && !sys_is_borrowed()) step(flag_value);
        STORE(own.is_stepping, 0);
    }
    errno = saved;
}

bool attachment_attend(void) {
    uint32_t flag_value = LOAD(wake_flag.value);
    if (is_step_due(flag_value) && !LOAD(own.is_stepping)) take_step(flag_value);
    return attachment_is_recording();
}
