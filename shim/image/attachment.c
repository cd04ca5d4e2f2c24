#include "image/attachment.h"

#include "base/bell.h"
#include "base/config.h"
#include "base/symbols.h"
#include "image/order.h"
#include "image/ptracer.h"
#include "image/recording.h"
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
    uint64_t answered;    /* the secret of the last summons */
    uint64_t drain_at_ns; /* when to see whether the threads have left */
} own;

void attachment_offer(void) {
    bell.version = ATTACH_VERSION;
    if (!object_came_late()) bell_share();
    python_remember();
}

void attachment_forget(void) {
    static bool is_fork;
    if (is_fork) recording_stop(), file_leave();
    is_fork = true;
}

bool attachment_is_recording(void) { return LOAD(own.state) == RECORDING; }

/* Takes over the descriptors. Returns 0 or an error number. */
static int start(Order *order, const int files[static ORDER_FILES]) {
    char *settings[CONFIG_MAX_VARIABLES + 1] = {0};
    order_settings(order, settings, CONFIG_MAX_VARIABLES);
    int error = !config_read_recording(settings) ? EINVAL : !sample_start() ? ENOMEM : 0;
    room_adopt(files[ORDER_SIZE_FILE], files[ORDER_BOUND_FILE]);
    if (error)
        sys(close, files[ORDER_TRACE]);
    else
        error = file_adopt(files[ORDER_TRACE], order->path, &order->header, recording_flags());
    if (error) return recording_stop(), room_leave(), error;
    recording_start();
    uint64_t reader = 0;
    parse_size(environment_get(settings, ATTACH_READER) ?: "", &reader);
    ptracer_offer((long)reader);
    python_rejoin();
    STORE(bell_slept_at, BELL_AWAKE);
    threads_admit();
    STORE(own.state, RECORDING);
    trace_repeat_warnings();
    attachment_upcall_started();
    return 0;
}

static void answer_summons(void) {
    Summons summons = bell.summonses[sys_own_pid % BELL_SUMMONSES];
    if (summons.pid != (uint64_t)sys_own_pid || summons.secret == own.answered) return;
    sys_look_for_filters(); /* a filter may have come unseen while the shim slept */
    static Order order;
    int files[ORDER_FILES];
    long link = order_receive(&summons, &order, files);
    if (link < 0) return;
    own.answered = summons.secret;
    if (own.state == RECORDING)
        for (int i = 0; i < ORDER_FILES; i++) sys(close, files[i]);
    order_answer(link, own.state == RECORDING ? EBUSY : start(&order, files));
}

static void drain_later(void) { STORE(own.drain_at_ns, clock_monotonic_ns() + DRAIN_PAUSE_NS); }

static void step(uint32_t rings) {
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
    STORE(own.heard, rings);
    answer_summons();
    if (own.state == ASLEEP) STORE(bell_slept_at, rings);
}

static bool is_step_due(uint32_t rings) {
    switch (LOAD(own.state)) {
    case RECORDING: return rings != LOAD(own.heard) || file_stopped();
    case DRAINING: return clock_monotonic_ns() >= LOAD(own.drain_at_ns);
    default: return !bell_is_quiet();
    }
}

static SLOW_PATH void take_step(uint32_t rings) {
    WITHOUT_SIGNALS;
    int saved = errno;
    if (SWAP_IF(own.is_stepping, 0, 1)) {
        if (is_step_due(rings) && !sys_is_borrowed()) step(rings);
        STORE(own.is_stepping, 0);
    }
    errno = saved;
}

bool attachment_attend(void) {
    uint32_t rings = LOAD(bell.rings);
    if (is_step_due(rings) && !LOAD(own.is_stepping)) take_step(rings);
    return attachment_is_recording();
}
