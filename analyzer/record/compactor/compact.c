#include "record/compactor/compact.h"

#include "base/format.h"
#include "replay/coarsen.h"
#include "replay/saved.h"
#include "replay/stops.h"
#include "trace/checkpoint.h"
#include "trace/refresh.h"
#include "trace/trace.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

/* Seconds. A compaction stays this far behind an image's last call, as a young record can still
 * change.
 */
#define LAG 0.1
enum { DISK_BLOCK = 4096 };

typedef struct {
    CompactionRequest request;
    char *draft; /* of its checkpoint; NULL if none was written */
} Compaction;

typedef struct {
    Folder *folder;
    const Marks *marks;
} Round;

/* Only whole blocks of the disk: what shares one with the range may still be written to. */
bool punch_hole(int file, Extent extent) {
    uint64_t start = (extent.start + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK,
             end = extent.end / DISK_BLOCK * DISK_BLOCK;
    return start >= end || fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
                                     (off_t)(end - start)) == 0;
}

/* By its own calls, and not the clock: a process that is stopped can be in the middle of one. */
static double horizon(const Image *image) {
    return image_seconds(image, (double)MIN(image->last_call_ticks, image->last_ticks)) - LAG;
}

/* Returns the ticks up to which it was played, or 0 if there was nothing new. */
static uint64_t play(Replay *replay, const Marks *marks) {
    Image *image = replay->image;
    History *history = replay->history;
    bool has_ended = !image->running;
    guint planned = history->stops->len;
    stops_plan(history, image, marks, 0, has_ended ? INFINITY : horizon(image));
    if (!history->stops->len || (!has_ended && history->stops->len == planned)) return 0;
    double end = AT(Stop, history->stops, history->stops->len - 1).time;
    replay_until(replay, has_ended ? INFINITY : end);
    image->is_all_compacted = has_ended;
    stops_describe(history, image, marks);
    coarsen(replay->ledger);
    return MAX(image_ticks(image, end), image->compacted_ticks + 1);
}

/* NULL if there is nothing to compact. */
static GString *next_checkpoint(const CompactionRequest *request, const Marks *marks) {
    Image *image = request->image;
    History *history = history_of(image);
    history->is_for_checkpoint = true;
    Replay *replay = replay_new(image, history);
    uint64_t ticks = play(replay, marks);
    g_autoptr(GString) state = ticks ? saved_bytes(replay, !image->is_all_compacted) : NULL;
    replay_free(replay);
    history_free(history);
    if (!state) return NULL;
    image_refresh(image);
    GString *bytes = checkpoint_bytes(image, ticks, state);
    image_rest(image);
    return bytes;
}

/* Runs on a worker thread. A damaged image is left as it is, for whatever can still be read. */
static void write_draft(void *data, void *context) {
    TEXT_SCOPE;
    Compaction *compaction = data;
    const Round *round = context;
    const Image *image = compaction->request.image;
    if (image->damage || image->is_all_compacted) return;
    g_autoptr(GString) bytes = next_checkpoint(&compaction->request, round->marks);
    if (!bytes || image->damage) return;
    const char *draft = folder_draft(round->folder, base_name(image->path));
    if (write_durably(draft, bytes))
        compaction->draft = g_strdup(draft);
    else
        folder_failed(round->folder, "write a checkpoint");
}

static void punch_member(Folder *folder, const Image *image, Member member, const Extent *extents,
                         guint count) {
    int file = open_own(text("%s%s", image->path, member_suffixes[member]), O_WRONLY);
    if (file < 0) return;
    for (guint i = 0; i < count; i++)
        if (!punch_hole(file, extents[i])) folder_failed(folder, "free a part of a file");
    close(file);
}

/* All ranges are punched again, in case the compactor before was killed between the two steps. */
static bool commit(Folder *folder, const Compaction *compaction) {
    TEXT_SCOPE;
    const Image *image = compaction->request.image;
    if (rename(compaction->draft, text("%s" TRACE_CHECKPOINT_SUFFIX, image->path)) != 0 ||
        fsync(folder->descriptor) != 0) {
        folder_failed(folder, "replace a checkpoint");
        unlink(compaction->draft);
        return false;
    }
    punch_member(folder, image, MEMBER_TRACE, (Extent *)image->dropped->data, image->dropped->len);
    punch_member(folder, image, MEMBER_SAMPLES, &(Extent){0, image->samples_read}, 1);
    return true;
}

uint64_t compact_images(Folder *folder, const GArray *requests) {
    g_autoptr(GPtrArray) images = g_ptr_array_new(),
                         compactions = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_VALUE (CompactionRequest, request, requests) {
        g_ptr_array_add(images, request->image);
        if (request->is_wanted)
            g_ptr_array_add(compactions, g_memdup2(&(Compaction){*request}, sizeof(Compaction)));
    }
    Trace *trace = trace_of_images(folder->path, images);
    in_parallel(compactions, write_draft, &(Round){folder, &trace->marks});
    folder_measure(folder); /* this is when it takes most */
    folder_begin_change(folder);
    uint64_t stuck = 0;
    FOR_EACH (Compaction, compaction, compactions) {
        if (!compaction->draft || !commit(folder, compaction)) stuck += compaction->request.bytes;
        g_free(compaction->draft);
    }
    folder_end_change(folder);
    trace_free(trace);
    return stuck;
}
