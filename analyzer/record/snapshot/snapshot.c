#include "record/snapshot/snapshot.h"

#include "base/format.h"
#include "heap/edges.h"
#include "heap/newcomers.h"
#include "heap/ownership.h"
#include "heap/references.h"
#include "heap/roots.h"
#include "process/freeze.h"
#include "record/snapshot/ghosts.h"
#include "record/snapshot/pause.h"
#include "record/snapshot/schedule.h"
#include "replay/replay.h"
#include "trace/notes.h"
#include "trace/refresh.h"
#include "trace/snapshots.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* Seconds. The trace is read as it comes, to keep that out of the pause. */
#define READ_EVERY 0.05
/* A process that has worked for less may end while its trace is read, so that is read in the pause.
 */
#define YOUNG_AGE 5.0
#define POSTPONE_BY 0.01
/* Seconds between polls: for a process that may be waiting, and at least and at most for another.
 */
#define WAITER_POLL 0.002
#define SHORTEST_POLL 0.01
#define LONGEST_POLL 1.0
#define POLL_PER_AGE 0.02
/* Once one thread has paused, the others get so many microseconds to reach an allocation. */
enum { PAUSE_GRACE_US = 300 };
/* A process that does not allocate for so many seconds is as good as paused. */
#define PAUSE_PATIENCE 0.1

enum { REALLOC_TRIES = 50 };
/* As `seep attach` lets go, one more is taken if what is live has grown by this factor since the
 * last. */
#define LAST_GROWTH 1.25
enum { LAST_TRIES = 5 };

struct Snapshotter {
    Image *image;
    const Runtime *const *runtimes;
    Replay *replay;
    GPtrArray *ancestors; /* Replays, stopped at each fork */
    GArray *ghosts;
    int header_file;
    Schedule schedule;
    bool is_asked, has_given_up, wants_last_pause, has_had_last_pause;
    double next_reading, postponed_until;
    double pausing_since; /* 0 unless a pause has been requested */
    Amount seen_live;     /* in all domains, at the last snapshot */
    uint64_t seen_ticks;  /* of the last event before the last snapshot */
};

/* With its image and its History. */
static void free_replay(void *data) {
    Replay *replay = data;
    Image *image = replay->image;
    History *history = replay->history;
    replay_free(replay);
    history_free(history);
    image_free(image);
}

Snapshotter *snapshotter_new(const char *path, int file, const Runtime *const *runtimes) {
    const char *why;
    Image *image = image_open(path, &why);
    if (!image) return NULL;
    bool is_asked = image->header.flags & TRACE_HOLDERS;
    Snapshotter snapshotter = {
        image,
        runtimes,
        replay_new(image, history_of(image)),
        .ghosts = ghosts_new(),
        .header_file = file,
        .schedule = schedule_for(image->header.pid, file, image_age(image), !is_asked),
        .is_asked = is_asked};
    return g_memdup2(&snapshotter, sizeof snapshotter);
}

void snapshotter_free(Snapshotter *snapshotter) {
    if (snapshotter->wants_last_pause) pause_want_last(snapshotter->header_file, false);
    if (snapshotter->pausing_since) pause_end(snapshotter->header_file);
    free_replay(snapshotter->replay);
    g_clear_pointer(&snapshotter->ancestors, g_ptr_array_unref);
    g_array_unref(snapshotter->ghosts);
    g_free(snapshotter);
}

/* Why a process of this machine can have no snapshot, or NULL. */
static const char *out_of_reach(const Image *image) {
    if (image->header.sample_interval)
        return "no holders for a sampled process: leave SEEP_SAMPLE out";
    return image_shares_pids(image)
               ? NULL
               : "no holders for a process in another PID namespace: run seep inside it";
}

static bool is_attached(const Snapshotter *snapshotter) {
    return snapshotter->image->header.flags & TRACE_ATTACHED;
}

static bool is_running(const Snapshotter *snapshotter) {
    return image_writer(snapshotter->header_file) == WRITER_RUNNING;
}

/* A forked child's blocks may be held by blocks that it inherited, which only its parent recorded.
 */
static GPtrArray *replay_ancestors(const Image *child) {
    GPtrArray *ancestors = g_ptr_array_new_with_free_func(free_replay);
    g_autofree char *folder = g_path_get_dirname(child->path);
    const char *why;
    for (Image *parent; *child->header.forked_from && ancestors->len < 16; child = parent) {
        if (!(parent = image_open(text("%s/%s", folder, child->header.forked_from), &why))) break;
        uint64_t fork = child->header.fork_ticks > parent->header.start_ticks
                            ? child->header.fork_ticks
                            : child->header.start_ticks;
        Replay *replay = replay_new(parent, history_of(parent));
        replay_until(replay, image_seconds(parent, (double)(fork - parent->header.start_ticks)));
        g_ptr_array_add(ancestors, replay);
    }
    return ancestors;
}

/* Starts again from the checkpoint, if a compactor has written a new one. Returns whether it did.
 */
static bool renew(Snapshotter *snapshotter) {
    const char *why;
    Image *image =
        image_is_overtaken(snapshotter->image) ? image_open(snapshotter->image->path, &why) : NULL;
    if (!image) return false;
    free_replay(snapshotter->replay);
    snapshotter->replay = replay_new(snapshotter->image = image, history_of(image));
    g_array_set_size(snapshotter->ghosts, 0);
    return true;
}

/* Stays behind the clock, as a thread may yet write an event that it has already stamped. */
static void replay_almost_all(Snapshotter *snapshotter) {
    image_refresh(snapshotter->image); /* for the length of a tick, which gets more exact */
    ghosts_replay_until(snapshotter->ghosts, snapshotter->replay,
                        fmax(0, image_age(snapshotter->image) * 0.999 - READ_EVERY));
}

static void catch_up(Snapshotter *snapshotter) {
    double start = seconds_now();
    renew(snapshotter);
    replay_almost_all(snapshotter);
    snapshotter->next_reading = seconds_now() + fmax(READ_EVERY, seconds_now() - start);
}

typedef struct {
    Snapshotter *snapshotter;
    bool in_realloc;
    uint64_t ticks;
    Graph *graph; /* NULL if the process ended */
    const char *why;
} Attempt;

/* The block that a realloc is moving is counted, but is at neither address. All that it holds would
 * look lost. */
static bool is_in_realloc(const Ledger *ledger) {
    int64_t counted = ledger->history->domains[DOMAIN_HEAP]->live.blocks / BLOCK_UNIT;
    return counted > (int64_t)ledger->blocks[DOMAIN_HEAP].count;
}

static Amount live_now(const Snapshotter *snapshotter) {
    Amount live = {0};
    for (int number = 0; number < TRACE_MAX_DOMAINS; number++) {
        const Domain *domain = snapshotter->replay->history->domains[number];
        if (domain) live.bytes += domain->live.bytes, live.blocks += domain->live.blocks;
    }
    return live;
}

static void read_graph(const GArray *threads, void *context) {
    Attempt *attempt = context;
    Snapshotter *snapshotter = attempt->snapshotter;
    const FrozenThread *first = (FrozenThread *)threads->data;
    if (!threads->len || !is_running(snapshotter)) return;
    attempt->ticks = image_ticks(snapshotter->image, image_age(snapshotter->image));
    do ghosts_replay_until(snapshotter->ghosts, snapshotter->replay, INFINITY);
    while (renew(snapshotter));
    attempt->in_realloc = is_in_realloc(snapshotter->replay->ledger);
    if (attempt->in_realloc || snapshotter->image->header.stopped_ticks || !is_running(snapshotter))
        return;

    FOR_EACH_VALUE (FrozenThread, thread, threads) {
        int own_id = is_attached(snapshotter) ? process_own_id(thread->tid) : thread->tid;
        const uint64_t *noted =
            sparse_find(&snapshotter->image->thread_pointers, sizeof *noted, own_id);
        if (noted && !thread->thread_pointer) thread->thread_pointer = *noted;
    }
    g_autoptr(GPtrArray) ledgers = g_ptr_array_new();
    g_ptr_array_add(ledgers, snapshotter->replay->ledger);
    FOR_EACH (Replay, ancestor, snapshotter->ancestors) g_ptr_array_add(ledgers, ancestor->ledger);
    attempt->graph = graph_new(first->tid, ledgers, snapshotter->runtimes);
    edges_scan(attempt->graph);
    roots_scan(attempt->graph, threads);
    snapshotter->seen_ticks = snapshotter->replay->ledger->ticks;
    snapshotter->seen_live = live_now(snapshotter);

    /* It may have been killed meanwhile, or have become another program before it was opened. */
    int error = attempt->graph->memory.error;
    if (!memory_is_gone(&attempt->graph->memory) && is_running(snapshotter)) return;
    if (error && error != ESRCH && error != ENOENT && is_running(snapshotter))
        attempt->why =
            g_intern_string(freeze_refusal(snapshotter->image->header.pid, first->tid, error));
    g_clear_pointer(&attempt->graph, graph_free);
}

/* At its exit, and at some marks, a process waits for a snapshot. */
static bool is_waiting(const Snapshotter *snapshotter) {
    uint32_t waits = 0;
    return pread(snapshotter->header_file, &waits, sizeof waits,
                 offsetof(TraceHeader, wants_snapshot)) > 0 &&
           waits;
}

static void end_wait(const Snapshotter *snapshotter) {
    if (pwrite(snapshotter->header_file, &(uint32_t){0}, sizeof(uint32_t),
               offsetof(TraceHeader, wants_snapshot)) < 0)
        say("cannot write to %s: %s", snapshotter->image->path, g_strerror(errno));
}

/* All that can be done before the process is held up. Returns why it can have no snapshot, or NULL.
 */
static const char *prepare(Snapshotter *snapshotter) {
    const char *why = out_of_reach(snapshotter->image);
    if (why) return why;
    renew(snapshotter);
    image_refresh(snapshotter->image);
    if (!snapshotter->ancestors) snapshotter->ancestors = replay_ancestors(snapshotter->image);
    if (snapshotter->is_asked || schedule_time_at_work(&snapshotter->schedule) > YOUNG_AGE)
        catch_up(snapshotter);
    return NULL;
}

/* If a parent has been compacted past the fork, the blocks that it has freed since are unknown.
 * What only they hold would look lost. */
static void doubt_losses(const Snapshotter *snapshotter, GArray *nodes) {
    const Image *child = snapshotter->image;
    bool is_exact = true;
    FOR_EACH (Replay, ancestor, snapshotter->ancestors) {
        const Image *parent = ancestor->image;
        is_exact &=
            !parent->compacted_ticks ||
            parent->header.start_ticks + parent->compacted_ticks <= child->header.fork_ticks;
        child = parent;
    }
    FOR_EACH_VALUE (HeldNode, node, nodes)
        if (!is_exact && node->kind == HELD_LOST && node->loss < LOSS_GARBAGE)
            *node = (HeldNode){node->holder, HELD_ROOT,
                               .name = "nothing, or a block from before the fork",
                               .bytes = node->bytes, .blocks = node->blocks};
}

/* Returns whether there was a graph to write. */
static bool write_out(Attempt *attempt, double pause) {
    Snapshotter *snapshotter = attempt->snapshotter;
    bool whole = attempt->graph;
    schedule_taken(&snapshotter->schedule, pause);
    if (whole) edges_link(attempt->graph), references_drop_stale(attempt->graph);
    Snapshot snapshot = {attempt->ticks, (uint64_t)(pause * 1e9), attempt->why ? attempt->why : "",
                         whole ? ownership_tree(attempt->graph) : ARRAY_OF(HeldNode)};
    if (whole) doubt_losses(snapshotter, snapshot.nodes);
    if ((whole || attempt->why) && !snapshots_append(snapshotter->image, &snapshot) &&
        snapshotter->is_asked)
        say("cannot write a holders snapshot beside %s", snapshotter->image->path);
    snapshot_clear(&snapshot);
    if (whole) graph_free(attempt->graph);
    return whole;
}

/* ---- A snapshot that was asked for stops every thread ---- */

bool snapshotter_take(Snapshotter *snapshotter, const char **why) {
    bool awaited = is_waiting(snapshotter);
    Attempt attempt = {snapshotter, .why = prepare(snapshotter)};
    double start = seconds_now();
    for (int tries = 1; !attempt.why; tries++) {
        attempt.in_realloc = false;
        start = seconds_now();
        const char *refusal = freeze(snapshotter->image->header.pid, read_graph, &attempt);
        if (refusal) attempt.why = refusal;
        if (!attempt.in_realloc) break;
        if (tries == REALLOC_TRIES)
            attempt.why = "no holders at one moment: a realloc was always under way";
        g_usleep(g_random_int_range(0, 2000));
    }
    double pause = seconds_now() - start;
    if (awaited) end_wait(snapshotter);
    *why = attempt.why;
    return write_out(&attempt, pause);
}

static bool is_due(Snapshotter *snapshotter) {
    if (seconds_now() < snapshotter->postponed_until ||
        !schedule_is_due(&snapshotter->schedule,
                         snapshotter->replay->ledger->ticks > snapshotter->seen_ticks))
        return false;
    if (!freeze_would_cut_transfer(snapshotter->image->header.pid)) return true;
    snapshotter->postponed_until = seconds_now() + POSTPONE_BY;
    return false;
}

static double poll_asked(Snapshotter *snapshotter, const char **why) {
    if (is_waiting(snapshotter) || is_due(snapshotter))
        snapshotter_take(snapshotter, why);
    else if (seconds_now() > snapshotter->next_reading && !out_of_reach(snapshotter->image))
        catch_up(snapshotter);
    return WAITER_POLL;
}

/* ---- One that was not waits for the threads to pause, and reads the trace only when it must ----
 */

static void await_pause(const Snapshotter *snapshotter) {
    double until = seconds_now() + PAUSE_PATIENCE;
    while (!pause_has_begun(snapshotter->header_file) && seconds_now() < until)
        g_usleep(PAUSE_GRACE_US);
}

/* Pauses the process once more. Returns whether all could be read within that pause. The graph
 * needs its image, so the replay cannot start again from a new checkpoint. */
static bool read_newcomers(Snapshotter *snapshotter, Graph *graph) {
    replay_almost_all(snapshotter);
    if (pause_request(snapshotter->image, snapshotter->header_file)) return false;
    await_pause(snapshotter);
    ghosts_replay_until(snapshotter->ghosts, snapshotter->replay, INFINITY);
    bool is_known = !image_is_overtaken(snapshotter->image) &&
                    !snapshotter->image->header.stopped_ticks &&
                    !is_in_realloc(snapshotter->replay->ledger);
    if (is_known && pause_is_wanted(snapshotter->header_file))
        newcomers_scan(graph, snapshotter->replay->ledger);
    return is_known && pause_is_wanted(snapshotter->header_file) && is_running(snapshotter);
}

static void take_while_paused(Snapshotter *snapshotter) {
    double start = seconds_now();
    g_usleep(PAUSE_GRACE_US);
    Attempt attempt = {snapshotter};
    g_autoptr(GArray) threads = pause_threads(snapshotter->image->header.pid);
    read_graph(threads, &attempt);
    bool has_run_on = !pause_is_wanted(snapshotter->header_file);
    if (attempt.graph && has_run_on && !read_newcomers(snapshotter, attempt.graph))
        newcomers_assume_any(attempt.graph);
    pause_end(snapshotter->header_file);
    snapshotter->pausing_since = 0;
    snapshotter->has_given_up = attempt.why;
    if (!attempt.in_realloc) write_out(&attempt, seconds_now() - start);
}

static void begin_pause(Snapshotter *snapshotter, bool has_paused) {
    Attempt attempt = {snapshotter, .why = prepare(snapshotter)};
    if (!attempt.why)
        attempt.why = has_paused ? pause_refusal(snapshotter->image->header.pid)
                                 : pause_request(snapshotter->image, snapshotter->header_file);
    if ((snapshotter->has_given_up = attempt.why)) write_out(&attempt, 0);
    snapshotter->pausing_since = attempt.why ? 0 : seconds_now();
}

/* A shim that takes up the offer waits for an answer. */
static void offer_last_pause(Snapshotter *snapshotter) {
    bool wanted = !snapshotter->has_given_up && !snapshotter->has_had_last_pause &&
                  schedule_wants_last_pause(&snapshotter->schedule);
    if (wanted != snapshotter->wants_last_pause) pause_want_last(snapshotter->header_file, wanted);
    snapshotter->wants_last_pause = wanted;
}

static double poll_unasked(Snapshotter *snapshotter) {
    if (!snapshotter->pausing_since && pause_is_wanted(snapshotter->header_file)) {
        snapshotter->has_had_last_pause = true;
        if (!snapshotter->has_given_up && schedule_is_due_at_end(&snapshotter->schedule))
            begin_pause(snapshotter, true);
        if (!snapshotter->pausing_since) pause_end(snapshotter->header_file);
    } else if (!snapshotter->pausing_since && !snapshotter->has_given_up &&
               !snapshotter->has_had_last_pause && schedule_is_due(&snapshotter->schedule, true)) {
        begin_pause(snapshotter, false);
    }
    if (snapshotter->pausing_since && pause_has_begun(snapshotter->header_file))
        take_while_paused(snapshotter);
    offer_last_pause(snapshotter);
    if (snapshotter->pausing_since)
        return fmin((seconds_now() - snapshotter->pausing_since) / 2, SHORTEST_POLL);
    return CLAMP(schedule_time_at_work(&snapshotter->schedule) * POLL_PER_AGE, SHORTEST_POLL,
                 LONGEST_POLL);
}

double snapshotter_poll(Snapshotter *snapshotter, const char **why) {
    return snapshotter->is_asked ? poll_asked(snapshotter, why) : poll_unasked(snapshotter);
}

/* In an old heap, a leak can fill free space for long before the kernel's figures rise. */
void snapshotter_finish(Snapshotter *snapshotter, const char **why) {
    if (!is_attached(snapshotter) || snapshotter->has_given_up || !is_running(snapshotter)) return;
    if (snapshotter->is_asked) return (void)snapshotter_take(snapshotter, why);
    catch_up(snapshotter);
    Amount live = live_now(snapshotter), seen = snapshotter->seen_live;
    if ((double)live.bytes <= LAST_GROWTH * (double)seen.bytes &&
        (double)live.blocks <= LAST_GROWTH * (double)seen.blocks)
        return;
    for (int tries = 0, taken = snapshotter->schedule.taken;
         tries < LAST_TRIES && snapshotter->schedule.taken == taken; tries++) {
        begin_pause(snapshotter, false);
        if (snapshotter->pausing_since) await_pause(snapshotter), take_while_paused(snapshotter);
    }
}
