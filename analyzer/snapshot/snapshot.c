#include "snapshot/snapshot.h"

#include "base/format.h"
#include "replay/replay.h"
#include "snapshot/freeze.h"
#include "snapshot/ghosts.h"
#include "snapshot/ownership.h"
#include "snapshot/roots.h"
#include "trace/notes.h"
#include "trace/snapshots.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* A snapshot is due when the process's age, or its memory, has grown by a share since the last. So
 * there are few, the last is never far from the end, and the first comes before an early kill. */
#define FIRST_AGE 0.1
#define AGE_GROWTH 1.6
#define MEMORY_GROWTH 1.3
#define LEAST_REST 2.0 /* times the last pause */
/* Seconds. The trace is read as it comes, to keep that out of the pause. */
#define READ_EVERY 0.05
#define POSTPONE_BY 0.01

enum { REALLOC_TRIES = 50 };

struct Snapshotter {
    Image *image;
    const Runtime *const *runtimes;
    Replay *replay;
    GPtrArray *ancestors; /* Replays, stopped at each fork */
    GArray *ghosts;
    int header_file;
    double born, next_time, next_reading, postponed_until;
    long most_resident;  /* at any snapshot */
    uint64_t seen_ticks; /* of the last event before the last snapshot */
};

static void free_replay(Replay *replay) {
    History *history = replay->history;
    replay_free(replay);
    history_free(history);
}

static void free_ancestor(void *replay) {
    Image *image = ((Replay *)replay)->image;
    free_replay(replay);
    image_free(image);
}

Snapshotter *snapshotter_new(Image *image, int file, const Runtime *const *runtimes) {
    Snapshotter subject = {image,
                           runtimes,
                           replay_new(image, history_of(image)),
                           .ghosts = ghosts_new(),
                           .header_file = file,
                           .born = seconds_now(),
                           .next_time = seconds_now() + FIRST_AGE};
    return g_memdup2(&subject, sizeof subject);
}

void snapshotter_free(Snapshotter *subject) {
    free_replay(subject->replay);
    g_clear_pointer(&subject->ancestors, g_ptr_array_unref);
    g_array_unref(subject->ghosts);
    g_free(subject);
}

/* Why a process of this machine can have no snapshot, or NULL. */
static const char *out_of_reach(const Image *image) {
    if (image->header.sample_interval)
        return "no holders for a sampled process: leave SEEP_SAMPLE out";
    return image_shares_pids(image)
               ? NULL
               : "no holders for a process in another PID namespace: run seep inside it";
}

static bool is_running(const Snapshotter *subject) {
    return image_writer(subject->header_file) == WRITER_RUNNING;
}

/* A forked child's blocks may be held by blocks that it inherited, which only its parent recorded.
 */
static GPtrArray *replay_ancestors(const Image *child) {
    GPtrArray *ancestors = g_ptr_array_new_with_free_func(free_ancestor);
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

/* Stays behind the clock, as a thread may yet write an event that it has already stamped. */
static void catch_up(Snapshotter *subject) {
    double start = seconds_now();
    image_refresh(subject->image); /* for the length of a tick, which gets more exact */
    ghosts_replay_until(subject->ghosts, subject->replay,
                        fmax(0, image_age(subject->image) * 0.999 - READ_EVERY));
    subject->next_reading = seconds_now() + fmax(READ_EVERY, seconds_now() - start);
}

typedef struct {
    Snapshotter *subject;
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

static void read_graph(const GArray *threads, void *context) {
    Attempt *attempt = context;
    Snapshotter *subject = attempt->subject;
    const FrozenThread *first = &AT(FrozenThread, threads, 0);
    if (!is_running(subject)) return;
    attempt->ticks = image_ticks(subject->image, image_age(subject->image));
    ghosts_replay_until(subject->ghosts, subject->replay, INFINITY);
    attempt->in_realloc = is_in_realloc(subject->replay->ledger);
    if (attempt->in_realloc || subject->image->header.stopped_ticks) return;

    g_autoptr(GPtrArray) ledgers = g_ptr_array_new();
    g_ptr_array_add(ledgers, subject->replay->ledger);
    FOR_EACH (Replay, ancestor, subject->ancestors) g_ptr_array_add(ledgers, ancestor->ledger);
    attempt->graph = graph_new(first->tid, ledgers, subject->runtimes);
    graph_scan_blocks(attempt->graph);
    roots_scan(attempt->graph, threads);

    /* If it was killed meanwhile, its memory read as empty. */
    if (memory_read(first->tid, first->thread_pointer, &(char){0}, 1)) return;
    if (errno == EPERM || errno == ENOSYS)
        attempt->why = "no holders: process_vm_readv is forbidden; allow it, or add CAP_SYS_PTRACE";
    g_clear_pointer(&attempt->graph, graph_free);
}

/* At its exit, and at some marks, a process waits for a snapshot. */
static bool is_waiting(const Snapshotter *subject) {
    uint32_t waits = 0;
    return pread(subject->header_file, &waits, sizeof waits,
                 offsetof(TraceHeader, wants_snapshot)) > 0 &&
           waits;
}

static void end_wait(const Snapshotter *subject) {
    if (pwrite(subject->header_file, &(uint32_t){0}, sizeof(uint32_t),
               offsetof(TraceHeader, wants_snapshot)) < 0)
        say("cannot write to %s: %s", subject->image->path, g_strerror(errno));
}

static long resident_of(const Snapshotter *subject) {
    return process_status(subject->image->header.pid, "RssAnon");
}

bool snapshotter_take(Snapshotter *subject, const char **why) {
    Image *image = subject->image;
    bool awaited = is_waiting(subject);
    Attempt attempt = {subject, .why = out_of_reach(image)};
    if (!attempt.why && !subject->ancestors) subject->ancestors = replay_ancestors(image);
    if (!attempt.why) catch_up(subject);
    subject->most_resident = MAX(subject->most_resident, resident_of(subject));

    double start = seconds_now();
    for (int tries = 1; !attempt.why; tries++) {
        attempt.in_realloc = false;
        start = seconds_now();
        const char *refusal = freeze(image->header.pid, read_graph, &attempt);
        if (refusal) attempt.why = refusal;
        if (!attempt.in_realloc) break;
        if (tries == REALLOC_TRIES)
            attempt.why = "no holders at one moment: a realloc was always under way";
        g_usleep(g_random_int_range(0, 2000));
    }
    double pause = seconds_now() - start;
    if (awaited) end_wait(subject);

    bool whole = attempt.graph;
    if (whole) graph_link(attempt.graph);
    Snapshot snapshot = {attempt.ticks, (uint64_t)(pause * 1e9), attempt.why ? attempt.why : "",
                         whole ? ownership_tree(attempt.graph) : ARRAY_OF(HeldNode)};
    if ((whole || attempt.why) && !snapshots_append(image, &snapshot))
        say("cannot write a holders snapshot beside %s", image->path);
    snapshot_clear(&snapshot);
    if (whole) graph_free(attempt.graph);
    *why = attempt.why;
    if (whole) subject->seen_ticks = subject->replay->ledger->ticks;
    subject->next_time = fmax(subject->born + (seconds_now() - subject->born) * AGE_GROWTH,
                              seconds_now() + LEAST_REST * pause);
    return whole;
}

/* A process that has been idle since its last snapshot is left alone. */
static bool is_due(Snapshotter *subject) {
    if (seconds_now() < subject->postponed_until || seconds_now() < subject->born + FIRST_AGE)
        return false;
    bool due = (seconds_now() > subject->next_time &&
                subject->replay->ledger->ticks > subject->seen_ticks) ||
               (double)resident_of(subject) > MEMORY_GROWTH * (double)subject->most_resident;
    if (!due || !freeze_would_cut_transfer(subject->image->header.pid)) return due;
    subject->postponed_until = seconds_now() + POSTPONE_BY;
    return false;
}

const char *snapshotter_poll(Snapshotter *subject) {
    const char *why = NULL;
    if (is_waiting(subject) || is_due(subject))
        snapshotter_take(subject, &why);
    else if (seconds_now() > subject->next_reading && !out_of_reach(subject->image))
        catch_up(subject);
    return why;
}
