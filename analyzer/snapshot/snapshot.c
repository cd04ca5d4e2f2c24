#include "snapshot/snapshot.h"

#include "base/format.h"
#include "replay/replay.h"
#include "snapshot/freeze.h"
#include "snapshot/ghosts.h"
#include "snapshot/ownership.h"
#include "snapshot/roots.h"
#include "trace/notes.h"
#include "trace/snapshots.h"
#include "trace/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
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

typedef struct {
    Image *image;
    Replay *replay;
    GPtrArray *ancestors; /* Replays, stopped at each fork */
    GArray *ghosts;
    int header_file;
    double born, next_time, next_reading, postponed_until;
    long most_resident;  /* at any snapshot */
    uint64_t seen_ticks; /* of the last event before the last snapshot */
} Subject;

struct Watcher {
    char *folder;
    const Runtime *const *runtimes;
    int lock;
    GHashTable *seen; /* paths */
    GPtrArray *subjects;
    struct timespec listed; /* the folder's mtime at the last look */
    double next_listing;
    bool has_said_why;
};

static double now(void) { return (double)g_get_monotonic_time() * 1e-6; }

static void free_replay(void *data) {
    Image *image = ((Replay *)data)->image;
    History *history = ((Replay *)data)->history;
    replay_free(data);
    history_free(history);
    image_free(image);
}

static void free_subject(void *data) {
    Subject *subject = data;
    close(subject->header_file);
    free_replay(subject->replay);
    g_clear_pointer(&subject->ancestors, g_ptr_array_unref);
    g_array_unref(subject->ghosts);
    g_free(subject);
}

Watcher *watcher_new(const char *folder, const Runtime *const *runtimes) {
    Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){
        .folder = g_strdup(folder),
        .runtimes = runtimes,
        .lock = open(text("%s/" TRACE_LOCK_FILE, folder), O_RDWR | O_CREAT | O_CLOEXEC, 0666),
        .seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .subjects = g_ptr_array_new_with_free_func(free_subject)};
    /* While this is held, a process that exits waits for its last snapshot. */
    fcntl(watcher->lock, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_len = 1});
    return watcher;
}

void watcher_free(Watcher *watcher) {
    g_ptr_array_unref(watcher->subjects);
    g_hash_table_unref(watcher->seen);
    close(watcher->lock);
    g_free(watcher->folder);
    g_free(watcher);
}

static bool is_own_host(const TraceHeader *header) {
    return strcmp(header->host, g_get_host_name()) == 0;
}

/* Why a process of this machine can have no snapshot, or NULL. */
static const char *out_of_reach(const TraceHeader *header) {
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    if (header->sample_interval) return "no holders for a sampled process: leave SEEP_SAMPLE out";
    return header->pid_namespace == namespace.st_ino
               ? NULL
               : "no holders for a process in another PID namespace: run seep inside it";
}

static void find_subjects(Watcher *watcher) {
    struct stat folder = {0};
    stat(watcher->folder, &folder);
    /* An mtime is coarse, so look now and then even if it is the same. */
    if (memcmp(&folder.st_mtim, &watcher->listed, sizeof watcher->listed) == 0 &&
        now() < watcher->next_listing)
        return;
    watcher->listed = folder.st_mtim;
    watcher->next_listing = now() + 0.02 + 1e-4 * g_hash_table_size(watcher->seen);
    g_autoptr(GPtrArray) paths = trace_files(watcher->folder);
    FOR_EACH (char, path, paths) {
        const char *why;
        Image *image = g_hash_table_contains(watcher->seen, path) ? NULL : image_open(path, &why);
        if (!image) continue;
        g_hash_table_add(watcher->seen, g_strdup(path));
        /* With a shared folder, another machine's seep looks after that machine's processes. */
        if (!(image->header.flags & TRACE_HOLDERS) || !is_own_host(&image->header)) {
            image_free(image);
            continue;
        }
        Subject subject = {image,
                           replay_new(image, history_of(image)),
                           .ghosts = ghosts_new(),
                           .header_file = open(path, O_RDWR | O_CLOEXEC),
                           .born = now(),
                           .next_time = now() + FIRST_AGE};
        g_ptr_array_add(watcher->subjects, g_memdup2(&subject, sizeof subject));
    }
}

static bool is_running(const Subject *subject) {
    return image_writer(subject->header_file) == WRITER_RUNNING;
}

/* Several runs may share a folder. Whoever locks a file's second byte first looks after it. */
static bool claim(const Subject *subject) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = 1, .l_len = 1};
    return fcntl(subject->header_file, F_OFD_SETLK, &lock) == 0;
}

/* A forked child's blocks may be held by blocks that it inherited, which only its parent recorded.
 */
static GPtrArray *replay_ancestors(const Watcher *watcher, const Image *child) {
    GPtrArray *ancestors = g_ptr_array_new_with_free_func(free_replay);
    const char *why;
    for (Image *parent; *child->header.forked_from && ancestors->len < 16; child = parent) {
        if (!(parent = image_open(text("%s/%s", watcher->folder, child->header.forked_from), &why)))
            break;
        uint64_t fork = child->header.fork_ticks > parent->header.start_ticks
                            ? child->header.fork_ticks
                            : child->header.start_ticks;
        Replay *replay = replay_new(parent, history_of(parent));
        replay_until(replay, image_seconds(parent, (double)(fork - parent->header.start_ticks)));
        g_ptr_array_add(ancestors, replay);
    }
    return ancestors;
}

static double age_of(const Image *image) {
    return (double)(g_get_real_time() * 1000 - image->header.start_realtime_ns) * 1e-9;
}

/* Stays behind the clock, as a thread may yet write an event that it has already stamped. */
static void catch_up(Subject *subject) {
    double start = now();
    image_refresh(subject->image); /* for the length of a tick, which gets more exact */
    ghosts_replay_until(subject->ghosts, subject->replay,
                        fmax(0, age_of(subject->image) * 0.999 - READ_EVERY));
    subject->next_reading = now() + fmax(READ_EVERY, now() - start);
}

typedef struct {
    Subject *subject;
    const Runtime *const *runtimes;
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
    Subject *subject = attempt->subject;
    const FrozenThread *first = &AT(FrozenThread, threads, 0);
    if (!is_running(subject)) return;
    attempt->ticks = image_ticks(subject->image, age_of(subject->image));
    ghosts_replay_until(subject->ghosts, subject->replay, INFINITY);
    attempt->in_realloc = is_in_realloc(subject->replay->ledger);
    if (attempt->in_realloc || subject->image->header.stopped_ticks) return;

    g_autoptr(GPtrArray) ledgers = g_ptr_array_new();
    g_ptr_array_add(ledgers, subject->replay->ledger);
    FOR_EACH (Replay, ancestor, subject->ancestors) g_ptr_array_add(ledgers, ancestor->ledger);
    attempt->graph = graph_new(first->tid, ledgers, attempt->runtimes);
    graph_scan_blocks(attempt->graph);
    roots_scan(attempt->graph, threads);

    /* If it was killed meanwhile, its memory read as empty. */
    if (memory_read(first->tid, first->thread_pointer, &(char){0}, 1)) return;
    if (errno == EPERM || errno == ENOSYS)
        attempt->why = "no holders: process_vm_readv is forbidden; allow it, or add CAP_SYS_PTRACE";
    g_clear_pointer(&attempt->graph, graph_free);
}

/* At its exit, and at some marks, a process waits for a snapshot. */
static bool is_waiting(const Subject *subject) {
    uint32_t waits = 0;
    return pread(subject->header_file, &waits, sizeof waits,
                 offsetof(TraceHeader, wants_snapshot)) > 0 &&
           waits;
}

static void end_wait(const Subject *subject) {
    if (pwrite(subject->header_file, &(uint32_t){0}, sizeof(uint32_t),
               offsetof(TraceHeader, wants_snapshot)) < 0)
        say("cannot write to %s: %s", subject->image->path, g_strerror(errno));
}

static long resident_of(const Subject *subject) {
    return process_status(subject->image->header.pid, "RssAnon");
}

static bool take_snapshot(Watcher *watcher, Subject *subject) {
    Image *image = subject->image;
    bool awaited = is_waiting(subject);
    Attempt attempt = {subject, watcher->runtimes, .why = out_of_reach(&image->header)};
    if (!attempt.why && !subject->ancestors) subject->ancestors = replay_ancestors(watcher, image);
    if (!attempt.why) catch_up(subject);
    subject->most_resident = MAX(subject->most_resident, resident_of(subject));

    double start = now();
    for (int tries = 1; !attempt.why; tries++) {
        attempt.in_realloc = false;
        start = now();
        const char *refusal = freeze(image->header.pid, read_graph, &attempt);
        if (refusal) attempt.why = refusal;
        if (!attempt.in_realloc) break;
        if (tries == REALLOC_TRIES)
            attempt.why = "no holders at one moment: a realloc was always under way";
        g_usleep(g_random_int_range(0, 2000));
    }
    double pause = now() - start;
    if (awaited) end_wait(subject);

    bool whole = attempt.graph;
    if (whole) graph_link(attempt.graph);
    Snapshot snapshot = {attempt.ticks, (uint64_t)(pause * 1e9), attempt.why ? attempt.why : "",
                         whole ? ownership_tree(attempt.graph) : ARRAY_OF(HeldNode)};
    if ((whole || attempt.why) && !snapshots_append(image, &snapshot))
        say("cannot write a holders snapshot to %s", watcher->folder);
    snapshot_clear(&snapshot);
    if (whole) graph_free(attempt.graph);
    if (attempt.why && !watcher->has_said_why) say("%s", attempt.why);
    watcher->has_said_why |= attempt.why != NULL;
    if (whole) subject->seen_ticks = subject->replay->ledger->ticks;
    subject->next_time =
        fmax(subject->born + (now() - subject->born) * AGE_GROWTH, now() + LEAST_REST * pause);
    return whole;
}

/* A process that has been idle since its last snapshot is left alone. */
static bool is_due(Subject *subject) {
    if (now() < subject->postponed_until || now() < subject->born + FIRST_AGE) return false;
    bool due =
        (now() > subject->next_time && subject->replay->ledger->ticks > subject->seen_ticks) ||
        (double)resident_of(subject) > MEMORY_GROWTH * (double)subject->most_resident;
    if (!due || !freeze_would_cut_transfer(subject->image->header.pid)) return due;
    subject->postponed_until = now() + POSTPONE_BY;
    return false;
}

static void look_after(Watcher *watcher, Subject *subject) {
    const TraceHeader *header = &subject->image->header;
    if (is_waiting(subject) || is_due(subject))
        take_snapshot(watcher, subject);
    else if (now() > subject->next_reading && !out_of_reach(header))
        catch_up(subject);
}

void watcher_poll(Watcher *watcher) {
    TEXT_SCOPE;
    find_subjects(watcher);
    for (guint i = watcher->subjects->len; i--;) {
        Subject *subject = watcher->subjects->pdata[i];
        if (!is_running(subject))
            g_ptr_array_remove_index_fast(watcher->subjects, i);
        else if (claim(subject))
            look_after(watcher, subject);
    }
}

int watcher_take_all(Watcher *watcher) {
    find_subjects(watcher);
    int taken = 0;
    FOR_EACH (Subject, subject, watcher->subjects)
        taken += is_running(subject) && take_snapshot(watcher, subject);
    return !taken && watcher->has_said_why ? -1 : taken;
}
