/* One process, from attaching to letting go. */
#pragma once

#include "record/attach/copies.h"
#include "record/attach/request.h"
#include "trace_format.h"

typedef enum {
    ATTACHMENT_REQUESTED, /* it cannot be nudged, so it comes with its next call */
    ATTACHMENT_RECORDING,
    ATTACHMENT_GONE, /* it has ended, has started another program, or has had to stop recording */
} AttachmentState;

typedef struct {
    Target target;
    Listener listener;
    uint64_t secret;
    const char *folder;
    AttachmentState state;
    OpenTrace open_trace; /* `path` is NULL until it records */
    Copies *copies;
} Attachment;

/* Takes over `target`. These two return NULL, or the cause and the remedy. */
const char *attachment_begin(Attachment *attachment, Target target, const char *folder);
/* Brings its state up to date. */
const char *attachment_poll(Attachment *attachment);

/* The header as it is now; zeros if there is none. */
TraceHeader attachment_header(const Attachment *attachment);
/* Notes in the file of an attachment, which may have gone, that a process of its family has none.
 */
void attachment_note_missed(const char *path);

/* Ends its trace. The second waits, until `deadline` at most, for the shim to close the file. */
void attachment_dismiss(Attachment *attachment);
void attachment_see_off(Attachment *attachment, double deadline);
/* Whether it has died, without exiting, under a filter that was not found safe. */
bool attachment_may_be_killed(const Attachment *attachment);
void attachment_clear(Attachment *attachment);
