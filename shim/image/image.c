#include "image/image.h"

#include "base/config.h"
#include "base/symbols.h"
#include "hooks/hooks.h"
#include "hooks/next.h"
#include "image/attachment.h"
#include "image/environment.h"
#include "image/ptracer.h"
#include "image/recording.h"
#include "record/descriptors.h"
#include "record/footprint.h"
#include "record/record.h"
#include "record/resident.h"
#include "record/schedule.h"
#include "record/wish.h"
#include "site/modules.h"
#include "trace/file.h"
#include "trace/fold.h"
#include "trace/sample.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>

enum { NOT_STARTED, STARTING, RECORDING, WAITING, OFF };

/* From shim.ld. */
extern char process_state_start[], image_state_end[];

static int program_state;
static uint64_t fork_ticks;
PER_PROCESS static int image_state;

/* An allocator has to be preloaded before anything allocates, so the program starts again. */
static void restart_with_allocator(void) {
    const char *preload = environment_get(config.environment, "LD_PRELOAD");
    if (!config.allocator || (preload && strstr(preload, config.allocator))) return;
    static char program[PATH_MAX];
    CHILD_ENVIRONMENT(environment, config.environment);
    sys(readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
    if (environment != config.environment) sys(execve, program, config.arguments, environment);
}

static int start_program(void) {
    sys_remember_stderr();
    sys_look_for_filters();
    next_find();
    if (!config_read()) return OFF;
    restart_with_allocator();
    size_t size = image_state_end - process_state_start;
    if (sys(madvise, process_state_start, size, MADV_WIPEONFORK) < 0 || !sample_start()) {
        sys_warn("not recording", "out of memory, or a kernel older than Linux 4.14");
        return OFF;
    }
    clock_choose();
    footprint_start(!next.allocator.size);
    built_in_find();
    if (config.waits) return attachment_offer(), WAITING;
    file_prepare(recording_flags());
    return RECORDING;
}

static int start_image(void) {
    sys_own_pid = (int)sys(getpid);
    if (!program_state) program_state = start_program();
    if (program_state == WAITING) attachment_forget();
    if (program_state != RECORDING) return program_state;
    if (!file_create(fork_ticks)) return OFF;
    recording_start();
    ptracer_offer((long)config.watcher);
    return RECORDING;
}

bool image_ready(void) {
    if (!LOAD(image_state) && SWAP_IF(image_state, NOT_STARTED, STARTING)) {
        int saved = errno;
        STORE(image_state, start_image());
        errno = saved;
    }
    return LOAD(image_state) == RECORDING || (LOAD(image_state) == WAITING && attachment_attend());
}

bool image_is_borrowed(void) {
    if (!LOAD(image_state)) image_ready();
    return sys_is_borrowed();
}

void image_prepare_for_confinement(void) {
    PER_IMAGE static int prepared; /* some servers change their user for every request */
    Thread *thread = image_is_borrowed() ? NULL : thread_enter();
    if (!thread) return;
    file_keep_open();
    if (SWAP_IF(prepared, 0, 1)) {
        struct dl_find_object program; /* its path comes from /proc */
        if (object_around((void *)getauxval(AT_PHDR), &program)) module_number(&program);
        resident_sample(thread, false);
        ring_make_room(thread); /* maps the full-sized ring, and what a flush needs */
    }
    thread_leave(thread);
}

void image_end(enum trace_end how, int code) {
    if (LOAD(image_state) != RECORDING && !attachment_is_recording()) return;
    if (image_is_borrowed()) {
        if (how != END_EXIT) record_child(NOTE_SPAWNED, (int)sys(getpid), how != END_EXEC);
        return;
    }
    if (how != END_EXIT) wish_bar_clones(how == END_EXEC);
    if (how == END_EXIT) descriptors_verify();
    /* The rings stay as they are: a crash handler's stack has no room for a flush. */
    Thread *thread = how == END_EXIT && !file_stopped() ? thread_enter() : NULL;
    if (thread) {
        resident_sample(thread, false);
        if (!config.waits) file_copy_perf_map();
        schedule_end();
        if (config.holders) wish_now();
        thread_leave(thread);
    }
    file_check();
    file_calibrate();
    STORE(file_header->ended_ticks, how ? clock_ticks() : 0);
    STORE(file_header->end_code, code);
    STORE(file_header->ended, how);
}

static void at_exit(int status, void *unused) {
    (void)unused;
    image_end(END_EXIT, status & 0xff);
}

static void before_fork(void) { STORE(fork_ticks, fold_cut()); }

/* The child makes its file at once: it may give up the right to before its first malloc. */
static void after_fork(void) { image_ready(); }

void image_follow(void) {
    Thread *paused = thread_pause();
    on_exit(at_exit, NULL); /* registered before the loader's handler, so it runs after it */
    pthread_atfork(before_fork, NULL, after_fork);
    thread_resume(paused);
}
