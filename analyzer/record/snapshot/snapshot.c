#include "record/snapshot/snapshot.h"

#include "base/format.h"
#include "base/trial.h"
#include "heap/copies.h"
#include "heap/edges.h"
#include "heap/fragments.h"
#include "heap/gaps.h"
#include "heap/ownership.h"
#include "heap/passing.h"
#include "heap/references.h"
#include "heap/roots.h"
#include "process/core.h"
#include "record/snapshot/clones.h"
#include "record/snapshot/origin.h"
#include "symbols/debug_files.h"
#include "trace/refresh.h"
#include "trace/snapshots.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

/* Seconds. A replay of a running process stays this far behind the clock, as a thread may yet write
 * an event that it has already stamped, or fold one that it has written. */
#define BEHIND 0.02
/* It catches up again while that took longer than this, but only so often. */
#define BRIEF_REPLAY 0.05
enum { CATCH_UPS = 4, REALLOC_TRIES = 50 };
/* Under Yama a clone has to name its reader first. It gets this many seconds for that. */
#define CLONE_PATIENCE 1.0
/* Bytes. Some libraries keep a page out of forks, and some runtimes their whole heap. */
enum { MUCH_UNREAD = 1 << 20 };

/* It is made for one snapshot, so seep holds no memory between two. */
typedef struct {
    Image *image;
    Replay *replay;
    const Runtime *const *runtimes;
    Graph *graph; /* NULL until the memory is read, and if it has gone */
    Snapshot snapshot;
    bool in_realloc;
    const char *why;
} Reading;

static bool is_running(const Image *image) {
    int file = image_open_member(image, MEMBER_TRACE);
    bool runs = image_writer(file) == WRITER_RUNNING;
    close(file);
    return runs;
}

const char *snapshot_refusal(const Image *image) {
    int pid = image->header.pid;
    if (!image_shares_pids(image))
        return "no holders for a process in another PID namespace: run seep inside it";
    /* A sandbox that forbids tracing does not want the process read, and a debugger's user does not
     * want it held up. */
    if (!trial_allows_ptrace() || process_status(pid, "TracerPid"))
        return freeze_refusal(pid, pid, EPERM);
    Memory memory = memory_open(pid, NULL);
    memory_close(&memory);
    return memory.error == EACCES || memory.error == EPERM ? freeze_refusal(pid, pid, memory.error)
                                                           : NULL;
}

void snapshot_note_failure(const Image *image, const char *why) {
    Snapshot snapshot = {image_ticks(image, image_age(image)), 0, why, ARRAY_OF(HeldNode)};
    snapshots_append(image, &snapshot);
    snapshot_clear(&snapshot);
}

/* ---- The trace ---- */

static bool open_trace(Reading *reading, const char *path) {
    const char *why;
    if (!(reading->image = image_open(path, &why))) return false;
    reading->replay = replay_new(reading->image, history_of(reading->image));
    reading->replay->ledger->only_lists = true;
    return true;
}

static void close_trace(Reading *reading) {
    History *history = reading->replay->history;
    g_clear_pointer(&reading->replay, replay_free);
    history_free(history);
    g_clear_pointer(&reading->image, image_free);
}

/* Returns false if a compactor has taken events away meanwhile. */
static bool catch_up(Reading *reading) {
    double took = INFINITY;
    for (int i = 0; i < CATCH_UPS && took > BRIEF_REPLAY; i++) {
        double start = seconds_now();
        image_refresh(reading->image); /* for the length of a tick, which gets more exact */
        replay_until(reading->replay, fmax(0, image_age(reading->image) * 0.999 - BEHIND));
        took = seconds_now() - start;
    }
    return !image_is_overtaken(reading->image);
}

/* The block that a realloc is moving may be at either address, or in part at both. */
static bool is_in_realloc(const Ledger *ledger) {
    FOR_EACH_VALUE (ThreadMemory, thread, ledger->threads)
        if (thread->moving.account) return true;
    return false;
}

static double seconds_at(const Image *image, uint64_t ticks) {
    return image_seconds(image, (double)(ticks - image->header.start_ticks));
}

/* ---- The memory ---- */

/* Without its registers, a thread's pointer is known only from the trace. Where the stack of a busy
 * one ends is known only from the shim. */
static void locate_threads(const Image *image, Space *space) {
    int64_t sp_place = image->header.snapshot.sp_place;
    FOR_EACH_VALUE (FrozenThread, thread, space->threads) {
        int own_id =
            image->header.flags & TRACE_ATTACHED ? process_own_id(thread->tid) : thread->tid;
        const uint64_t *noted = sparse_find(&image->thread_pointers, sizeof *noted, own_id);
        if (noted && !thread->thread_pointer) thread->thread_pointer = *noted;
        if (!thread->sp && thread->thread_pointer && sp_place)
            memory_read(&space->memory, thread->thread_pointer + sp_place, &thread->sp,
                        sizeof thread->sp);
    }
}

static void scan(Reading *reading, Space space) {
    locate_threads(reading->image, &space);
    reading->graph = graph_new(space, reading->replay->ledger, reading->runtimes);
    edges_scan(reading->graph);
    roots_scan(reading->graph);
    g_clear_pointer(&reading->snapshot.fragments.pins, g_array_unref);
    fragments_measure(reading->graph, &reading->snapshot.fragments);
}

/* The process may have been killed meanwhile, or have become another program. */
static void drop_if_gone(Reading *reading, bool is_process) {
    Memory *memory = &reading->graph->space.memory;
    int pid = reading->image->header.pid, error = memory->error;
    bool has_ended = is_process && !is_running(reading->image);
    if (!memory_is_gone(memory) && !has_ended) return;
    if (error && error != ESRCH && error != ENOENT && !has_ended)
        reading->why = freeze_refusal(pid, pid, error);
    g_clear_pointer(&reading->graph, graph_free);
}

static void await_leave(int clone) {
    for (double end = seconds_now() + CLONE_PATIENCE; seconds_now() < end; g_usleep(1000)) {
        Memory memory = memory_open(clone, NULL);
        memory_close(&memory);
        if (memory.error != EACCES) return;
    }
}

/* These return false if a compactor has taken away events that they need. */

static bool read_clone(Reading *reading, const SnapshotOrder *order) {
    const SnapshotCall *call = &order->call;
    Image *image = reading->image;
    reading->snapshot.ticks = call->began_ticks - image->header.start_ticks;
    if (image->compacted_ticks > reading->snapshot.ticks) return false;
    replay_until(reading->replay, seconds_at(image, call->began_ticks));
    if (image_is_overtaken(image)) return false;
    await_leave(call->clone);
    Space space =
        space_of_clone(image->header.pid, call->clone, order->threads, (int)call->thread, call->sp);
    if (!clone_signal(order->handle, 0)) return space_close(&space), true;
    scan(reading, space);
    passing_add(reading->graph, reading->replay, seconds_at(image, call->end_ticks));
    reading->snapshot.pause_ns =
        (uint64_t)((double)(call->end_ticks - call->began_ticks) * image->header.ns_per_tick);
    drop_if_gone(reading, false);
    return true;
}

static bool read_running(Reading *reading) {
    if (!catch_up(reading)) return false;
    int pid = reading->image->header.pid;
    g_autoptr(GArray) threads = space_running_threads(pid);
    if (!threads->len) return true;
    reading->snapshot.ticks = image_ticks(reading->image, image_age(reading->image));
    scan(reading, space_of_process(pid, pid, threads));
    space_refresh(&reading->graph->space);
    reading->snapshot.ran_on = passing_add(reading->graph, reading->replay, INFINITY);
    drop_if_gone(reading, true);
    return true;
}

static void read_while_stopped(const GArray *threads, void *context) {
    Reading *reading = context;
    reading->snapshot.ticks = image_ticks(reading->image, image_age(reading->image));
    replay_until(reading->replay, INFINITY);
    if ((reading->in_realloc = is_in_realloc(reading->replay->ledger)) ||
        image_is_overtaken(reading->image))
        return;
    g_autoptr(GArray) own = g_array_copy((GArray *)threads);
    scan(reading, space_of_process(reading->image->header.pid, AT(FrozenThread, own, 0).tid, own));
    drop_if_gone(reading, true);
}

static bool read_stopped(Reading *reading) {
    for (int tries = 0; tries < REALLOC_TRIES; tries++) {
        if (tries) g_usleep(g_random_int_range(0, 2000));
        if (!tries && !catch_up(reading)) return false;
        double start = seconds_now();
        reading->in_realloc = false;
        const char *refusal = freeze(reading->image->header.pid, read_while_stopped, reading);
        reading->snapshot.pause_ns = (uint64_t)((seconds_now() - start) * 1e9);
        if (refusal) reading->why = refusal;
        if (!reading->in_realloc) return reading->graph || !image_is_overtaken(reading->image);
    }
    reading->why = "no holders at one moment: a realloc was always under way";
    return true;
}

static bool read_core(Reading *reading, const char *path) {
    Space space;
    if (!space_of_core(path, &space, &reading->why)) return true;
    g_ptr_array_unref(core_find_files(&space, NULL, files_that_begin_like));
    replay_until(reading->replay, INFINITY);
    reading->snapshot.ticks = reading->replay->ledger->ticks;
    scan(reading, space);
    return true;
}

static bool read_memory(Reading *reading, const SnapshotOrder *order) {
    switch (order->source) {
    case FROM_CLONE: return read_clone(reading, order);
    case FROM_RUNNING: return read_running(reading);
    case FROM_STOPPED: return read_stopped(reading);
    default: return read_core(reading, order->core);
    }
}

/* ---- The result ---- */

static void note_copies(Reading *reading, const GArray *copied) {
    uint64_t bytes = copied ? copies_within(copied, 0, UINT64_MAX) : 0;
    if (bytes < LEAST_FRAGMENTS) return;
    reading->graph->copied = copied;
    const Frame *line = origin_of_copies(reading->image, copied) ?: &(Frame){0};
    reading->snapshot.copies = (Copies){bytes,          copies_are_collectors(reading->graph),
                                        line->function, line->file,
                                        line->line,     line->flags & IS_PYTHON};
}

static bool store(Reading *reading, const SnapshotOrder *order) {
    Graph *graph = reading->graph;
    if (order->source == FROM_CLONE) clone_signal(order->handle, CLONE_END);
    edges_link(graph);
    references_drop_stale(graph);
    note_copies(reading, order->copied);
    Snapshot *snapshot = &reading->snapshot;
    snapshot->failure = "", snapshot->nodes = ownership_tree(graph);
    if (reading->image->header.failure.count) snapshot->gaps = gaps_measure(graph);
    snapshot->unread = graph->unread, snapshot->at_exit = order->at_exit;
    bool lacks_events = order->source != FROM_STOPPED && image_is_overtaken(reading->image);
    /* Ruby drops its heap before it exits, and with it the pointers to all that its objects had. */
    bool lacks_objects = order->at_exit && image_module_flags(reading->image) & MODULE_RUBY;
    if (graph->unread || graph->has_moving_block || lacks_events || lacks_objects)
        ownership_doubt_losses(snapshot->nodes);
    if (!image_has_moved(reading->image) && !snapshots_append(reading->image, snapshot))
        reading->why = text("cannot write a holders snapshot beside %s", reading->image->path);
    snapshot_clear(snapshot);
    return !reading->why;
}

SnapshotResult snapshot_take(const char *path, SnapshotOrder order, const Runtime *const *runtimes,
                             const char **why) {
    Reading reading = {.runtimes = runtimes};
    for (;; close_trace(&reading)) {
        if (!open_trace(&reading, path)) return SNAPSHOT_NONE;
        if (order.source == FROM_STOPPED && !image_shares_pids(reading.image))
            reading.why = snapshot_refusal(reading.image);
        if (reading.why || read_memory(&reading, &order)) break;
        /* The trace no longer says what the clone has. */
        if (order.source == FROM_CLONE) order.source = FROM_RUNNING;
    }
    /* The trace lacks the blocks that came after recording stopped. */
    bool is_taken =
        reading.graph && !reading.image->header.stopped_ticks && store(&reading, &order);
    if ((*why = reading.why) && order.source != FROM_CORE)
        snapshot_note_failure(reading.image, reading.why);
    bool lacks_much = is_taken && order.source == FROM_CLONE && reading.graph->missing->len &&
                      reading.snapshot.unread >= MUCH_UNREAD;
    g_clear_pointer(&reading.graph, graph_free);
    close_trace(&reading);
    return lacks_much ? SNAPSHOT_TAKEN_IN_PART : is_taken ? SNAPSHOT_TAKEN : SNAPSHOT_NONE;
}
