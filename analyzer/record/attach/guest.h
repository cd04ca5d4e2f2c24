/* One process, from attaching to letting go. */
#pragma once

#include "record/attach/copies.h"
#include "record/attach/summons.h"
#include "trace_format.h"

typedef enum {
    GUEST_SUMMONED, /* it cannot be nudged, so it comes with its next call */
    GUEST_RECORDING,
    GUEST_GONE, /* it has ended, has started another program, or has had to stop recording */
} GuestState;

typedef struct {
    Target target;
    Door door;
    uint64_t secret;
    const char *folder;
    GuestState state;
    Commission commission; /* `path` is NULL until it records */
    Copies *copies;
} Guest;

/* Takes over `target`. These two return NULL, or the cause and the remedy. */
const char *guest_begin(Guest *guest, Target target, const char *folder);
/* Brings its state up to date. */
const char *guest_poll(Guest *guest);

/* The header as it is now; zeros if there is none. */
TraceHeader guest_header(const Guest *guest);
/* Notes in the file of a guest, which may have gone, that a process of its family has none. */
void guest_note_missed(const char *path);

/* Ends its trace. The second waits, until `deadline` at most, for the shim to close the file. */
void guest_dismiss(Guest *guest);
void guest_see_off(Guest *guest, double deadline);
/* Whether it has died, without exiting, under a filter that was not found safe. */
bool guest_may_be_killed(const Guest *guest);
void guest_clear(Guest *guest);
