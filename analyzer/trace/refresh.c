#include "trace/refresh.h"

#include "trace/blocks.h"
#include "trace/checkpoint.h"
#include "trace/checkpoint_file.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

/* Without locks, only its pid can tell, and only on its own machine. */
static bool seems_to_run(const Image *image) {
    const TraceHeader *header = &image->header;
    return header->flags & TRACE_NO_LOCKS && !header->ended && header->pid > 0 &&
           strcmp(header->host, g_get_host_name()) == 0 && image_shares_pids(image) &&
           (kill(header->pid, 0) == 0 || errno == EPERM);
}

void image_refresh(Image *image) {
    image_rest(image);
    image->file = image_open_member(image, MEMBER_TRACE);
    image->running = image_writer(image->file) == WRITER_RUNNING;
    if (!image_read_header(image)) return;
    /* An idle process keeps its lock until it notices that it has been let go. */
    image->running = (image->running && image->header.ended != END_LET_GO) || seems_to_run(image);
    if (!image->scanned) checkpoint_load(image);
    blocks_refresh(image);
}

bool image_is_overtaken(const Image *image) {
    return image_has_moved(image) ||
           (!image->packed && image->scanned && checkpoint_ticks(image) != image->compacted_ticks);
}
