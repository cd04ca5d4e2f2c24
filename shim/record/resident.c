#include "record/resident.h"

#include "base/config.h"
#include "base/descriptor.h"
#include "base/seccomp.h"
#include "kernel_memory.h"
#include "record/footprint.h"
#include "record/pages.h"
#include "record/schedule.h"
#include "record/wish.h"
#include "site/python.h"
#include "site/unwind.h"
#include "trace/trace.h"

#include <fcntl.h>
#include <link.h>

/* Samples thin out as the run gets longer. */
enum { SHORTEST_NS = 4000000, LONGEST_NS = 1000000000, LONGER_BY_NS = 20000 };
/* At marks, one is taken each time that their count has grown by one part in this many. */
enum { MARKS_PER_SAMPLE = 32 };

PER_IMAGE static uint64_t samples, marks, marks_due;
PER_IMAGE static int warned, warned_of_pages;
PER_IMAGE static uintptr_t reader; /* the thread that is using the buffer, or 0 */
static Descriptor status_file;

/* The process's own file has no figures once its first thread has ended. */
static void open_status(void) {
    descriptor_replace(&status_file, "/proc/thread-self/status", O_RDONLY);
}

void resident_open(void) {
    open_status();
    pages_open();
}

void resident_close(void) {
    descriptor_close(&status_file);
    pages_close();
}

static KernelMemory read_held(void) {
    static char text[8192];
    struct stat status;
    long size = descriptor_is(&status_file, status_file.number, &status)
                    ? sys(pread64, status_file.number, text, sizeof text - 1, 0)
                    : 0;
    text[size > 0 ? size : 0] = 0;
    seccomp_notice(text);
    return kernel_memory(text);
}

static KernelMemory read_status(void) {
    /* A thread is the reader still if a signal handler jumped out of its last reading. It then has
     * another recorder, so it is known by its TLS. */
    uintptr_t self = (uintptr_t)&local;
    if (LOAD(reader) != self && !SWAP_IF(reader, 0, self)) return (KernelMemory){0};
    KernelMemory memory = read_held();
    if (!memory.total) {
        open_status();
        memory = read_held();
    }
    STORE(reader, 0);
    return memory;
}

/* A namespace made by dlmopen has a libc of its own, with no shim before it. */
static void look_for_namespaces(Thread *thread) {
    int others = unwind_with_libunwind ? -1 : 0;
    const struct r_debug_extended *space = (const void *)&_r_debug;
    /* A program that names _r_debug has a copy, which stays at version 1. */
    while (space->base.r_version >= 2 && (space = LOAD(space->r_next)))
        others += !!space->base.r_map;
    if (others <= 0 || !SWAP_IF(warned, 0, 1)) return;
    note_warning(thread, NOTE_GAP,
                 "libraries loaded by dlmopen have a heap of their own, which is not recorded");
}

static void take_sample(Thread *thread, uint64_t now, bool ask_allocator) {
    KernelMemory memory = read_status();
    uint64_t figures[] = {now - file_header->start_ticks,
                          memory.total,
                          memory.files,
                          footprint_bytes(ask_allocator),
                          memory.shared,
                          memory.swapped,
                          memory.peak,
                          footprint_own_bytes()};
    Note note = note_begin(thread, NOTE_RESIDENT, 0);
    for (size_t i = 0; i < COUNT(figures); i++) note_number(&note, figures[i]);
    note_publish(&note);
    schedule_note_resident(kernel_charged(&memory));
    if (memory.total && pages_are_hidden() && SWAP_IF(warned_of_pages, 0, 1))
        note_warning(
            thread, NOTE_WARNING,
            "a sandbox hides which pages are resident, so resident memory is split only roughly");
}

SLOW_PATH void resident_sample(Thread *thread, bool ask_allocator) {
    uint64_t now = ring_stamp(thread),
             interval = SHORTEST_NS + FETCH_ADD(samples, 1) * LONGER_BY_NS;
    STORE(file_header->sample_due,
          now + file_ticks((double)(interval < LONGEST_NS ? interval : LONGEST_NS)));
    file_calibrate();
    take_sample(thread, now, ask_allocator);
    look_for_namespaces(thread);
    note_quiet_warnings(thread);
    python_describe();
    if (config.waits && !file_is_wanted()) wake_flag_change(); /* `seep attach` has been killed */
    if (wish_is_granted() || LOAD(file_header->must_wait)) pace_hasten(&thread->pace, 0);
}

void resident_poll_at_mark(Thread *thread) {
    uint64_t count = FETCH_ADD(marks, 1);
    if (count < LOAD(marks_due)) return resident_poll(thread, false);
    STORE(marks_due, count + count / MARKS_PER_SAMPLE + 1);
    take_sample(thread, ring_stamp(thread), false);
}
