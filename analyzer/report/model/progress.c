/* A percentage on stderr while a long trace is read, if stderr is a terminal. */
#include "report/model/internal.h"

#include "trace/merge.h"

#include <unistd.h>

enum { INTERVAL_US = 400000 };

struct Progress {
    double total;
    GAsyncQueue *done;
    GThread *thread;
};

static void *show(void *data) {
    const Progress *progress = data;
    uint64_t before = __atomic_load_n(&merge_bytes_read, __ATOMIC_RELAXED);
    bool shown = false;
    for (; !g_async_queue_timeout_pop(progress->done, INTERVAL_US); shown = true) {
        double share = (double)(__atomic_load_n(&merge_bytes_read, __ATOMIC_RELAXED) - before) /
                       progress->total;
        fprintf(stderr, "\rseep: reading the trace, %.0f%%", MIN(share, 1) * 100);
    }
    if (shown) fputs("\r\033[K", stderr);
    return NULL;
}

Progress *progress_start(const Trace *trace) {
    if (!isatty(STDERR_FILENO)) return NULL;
    Progress *progress = g_new(Progress, 1);
    *progress = (Progress){.total = 1, .done = g_async_queue_new()};
    FOR_EACH (Image, image, trace->images)
        FOR_EACH (Stream, stream, image->streams) {
            if (!stream) continue;
            FOR_EACH_VALUE (Chunk, chunk, stream->chunks)
                progress->total += chunk->notes_size + chunk->events_size;
        }
    progress->thread = g_thread_new("progress", show, progress);
    return progress;
}

void progress_stop(Progress *progress) {
    if (!progress) return;
    g_async_queue_push(progress->done, progress);
    g_thread_join(progress->thread);
    g_async_queue_unref(progress->done);
    g_free(progress);
}
