#include "record/resident.h"

#include "base/descriptor.h"
#include "record/footprint.h"
#include "site/unwind.h"
#include "trace/trace.h"

#include <fcntl.h>
#include <link.h>

/* Samples thin out as the run gets longer. */
enum { SHORTEST_NS = 4000000, LONGEST_NS = 1000000000, LONGER_BY_NS = 20000 };

PER_IMAGE uint64_t resident_due;
PER_IMAGE static uint64_t samples;
PER_IMAGE static int reading, warned;
static Descriptor statm;

/* The process's own file reads as zeros once its first thread has ended. */
void resident_open(void) { descriptor_replace(&statm, "/proc/thread-self/statm", O_RDONLY); }

static bool read_held(char *text, size_t capacity) {
    struct stat status;
    long size = descriptor_is(&statm, statm.number, &status)
                    ? sys(pread64, statm.number, text, capacity - 1, 0)
                    : 0;
    text[size > 0 ? size : 0] = 0;
    return *text > '0';
}

static void read_statm(char *text, size_t capacity) {
    if (!SWAP_IF(reading, 0, 1)) return;
    if (!read_held(text, capacity)) {
        resident_open();
        read_held(text, capacity);
    }
    STORE(reading, 0);
}

/* A namespace made by dlmopen has a libc of its own, with no shim before it. */
static void look_for_namespaces(Thread *thread) {
    int others = unwind_with_libunwind ? -1 : 0;
    const struct r_debug_extended *space = (const void *)&_r_debug;
    /* A program that names _r_debug has a copy, which stays at version 1. */
    while (space->base.r_version >= 2 && (space = LOAD(space->r_next)))
        others += !!space->base.r_map;
    if (others <= 0 || !SWAP_IF(warned, 0, 1)) return;
    note_warning(thread,
                 "libraries loaded by dlmopen have a heap of their own, which is not recorded");
}

static uint64_t next_field(const char **text) {
    uint64_t value = 0;
    for (; **text >= '0'; ++*text) value = value * 10 + (**text - '0');
    if (**text) ++*text;
    return value;
}

SLOW_PATH void resident_sample(Thread *thread, bool ask_allocator) {
    uint64_t now = ring_stamp(thread),
             interval = SHORTEST_NS + FETCH_ADD(samples, 1) * LONGER_BY_NS;
    STORE(resident_due, now + file_ticks((double)(interval < LONGEST_NS ? interval : LONGEST_NS)));
    file_calibrate();

    char text[128] = "";
    read_statm(text, sizeof text);
    const char *field = text;
    next_field(&field);
    uint64_t resident = next_field(&field), files = next_field(&field);
    uint64_t footprint = footprint_bytes(ask_allocator);
    Note note = note_begin(thread, NOTE_RESIDENT, 0);
    note_number(&note, now - file_header->start_ticks);
    note_number(&note, resident * sys_page_size());
    note_number(&note, files * sys_page_size());
    note_number(&note, footprint);
    note_publish(&note);
    look_for_namespaces(thread);
}
