#include "holders/watcher.h"

#include "base/format.h"
#include "holders/file.h"
#include "holders/freeze.h"
#include "holders/ownership.h"
#include "holders/roots.h"
#include "read/notes.h"
#include "timeline/replay.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A snapshot is due when the process's age, or its memory, has grown by a share since the last. So
 * there are few, the last is never far from the end, and the first comes before an early kill. */
#define FIRST_AGE 0.1
#define AGE_GROWTH 1.6
#define MEMORY_GROWTH 1.4
#define LEAST_REST 2.0 /* times the last pause */

typedef struct {
    Image *image;
    Replay *replay;
    GPtrArray *ancestors; /* Replays, stopped at each fork */
    int header_file;
    double born, next_time, rest_until;
    long last_resident;
    bool refused;
} Subject;

struct Watcher {
    char *folder;
    int lock;
    GHashTable *seen; /* paths */
    GPtrArray *subjects;
    struct timespec listed; /* the folder's mtime at the last look */
    double next_listing;
};

static double now(void) { return (double)g_get_monotonic_time() * 1e-6; }

static void free_replay(void *data) {
    Image *image = ((Replay *)data)->image;
    replay_free(data);
    image_free(image);
}

static void free_subject(void *data) {
    Subject *subject = data;
    close(subject->header_file);
    free_replay(subject->replay);
    g_clear_pointer(&subject->ancestors, g_ptr_array_unref);
    g_free(subject);
}

Watcher *watcher_new(const char *folder) {
    Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){
        .folder = g_strdup(folder),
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

static bool is_reachable(const TraceHeader *header) {
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    return header->flags & TRACE_HOLDERS && !header->sample_interval &&
           header->pid_namespace == namespace.st_ino &&
           strcmp(header->host, g_get_host_name()) == 0;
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
        if (!is_reachable(&image->header)) {
            image_free(image);
            continue;
        }
        Subject subject = {image, replay_new(image, loop_new(), false),
                           .header_file = open(path, O_RDWR | O_CLOEXEC), .born = now(),
                           .next_time = now() + FIRST_AGE};
        g_ptr_array_add(watcher->subjects, g_memdup2(&subject, sizeof subject));
    }
}

static bool lock_byte(const Subject *subject, int command, short type, off_t byte) {
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    return fcntl(subject->header_file, command, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool is_running(const Subject *subject) {
    return lock_byte(subject, F_OFD_GETLK, F_RDLCK, 0);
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
        Replay *replay = replay_new(parent, loop_new(), false);
        replay_until(replay, image_seconds(parent, (double)(fork - parent->header.start_ticks)));
        g_ptr_array_add(ancestors, replay);
    }
    return ancestors;
}

static Graph *read_graph(const Subject *subject, const GArray *threads) {
    replay_until(subject->replay, INFINITY);
    g_autoptr(GPtrArray) ledgers = g_ptr_array_new();
    g_ptr_array_add(ledgers, subject->replay->ledger);
    FOR_EACH (Replay, ancestor, subject->ancestors) g_ptr_array_add(ledgers, ancestor->ledger);
    Graph *graph = graph_new(AT(FrozenThread, threads, 0).tid, ledgers);
    graph_scan_blocks(graph);
    roots_scan(graph, threads);
    return graph;
}

static double age_of(const Image *image) {
    return (double)(g_get_real_time() * 1000 - image->header.start_realtime_ns) * 1e-9;
}

static bool take_snapshot(const Watcher *watcher, Subject *subject, bool at_exit) {
    Image *image = subject->image;
    if (!subject->ancestors) subject->ancestors = replay_ancestors(watcher, image);
    /* Most of the trace is read while the process still runs. */
    image_refresh(image); /* for the length of a tick, which gets more exact */
    if (!at_exit) replay_until(subject->replay, fmax(0, age_of(image) * 0.99 - 0.01));

    double start = now();
    const char *why;
    GArray *threads = freeze(image->header.pid, &why);
    uint64_t ticks = image_ticks(image, age_of(image));
    Graph *graph = threads && is_running(subject) ? read_graph(subject, threads) : NULL;
    /* If it was killed meanwhile, its memory read as empty. */
    bool whole =
        graph && is_running(subject) &&
        memory_read(graph->pid, AT(FrozenThread, threads, 0).sp, &(long){0}, sizeof(long)) &&
        !image->header.stopped_ticks;
    if (threads) thaw(threads);
    image_rest(image);
    double pause = now() - start;
    if (at_exit && pwrite(subject->header_file, &(uint32_t){0}, sizeof(uint32_t),
                          offsetof(TraceHeader, wants_snapshot)) < 0)
        whole = false;

    Snapshot snapshot = {ticks, (uint64_t)(pause * 1e9), why ? why : "",
                         whole ? ownership_tree(graph) : ARRAY_OF(HeldNode)};
    if ((whole || why) && !snapshots_append(image, &snapshot))
        say("cannot write a holders snapshot to %s", watcher->folder);
    snapshot_clear(&snapshot);
    if (graph) graph_free(graph);
    static bool said;
    if (why && !said && !subject->refused) said = true, say("%s", why);
    subject->refused = why;
    subject->rest_until = now() + LEAST_REST * pause;
    subject->next_time = subject->born + (now() - subject->born) * AGE_GROWTH;
    subject->last_resident = process_status(image->header.pid, "VmRSS");
    return whole;
}

static bool is_due(const Subject *subject) {
    if (now() < subject->rest_until || now() < subject->born + FIRST_AGE) return false;
    return now() > subject->next_time ||
           (double)process_status(subject->image->header.pid, "VmRSS") >
               MEMORY_GROWTH * (double)subject->last_resident;
}

void watcher_poll(Watcher *watcher) {
    find_subjects(watcher);
    for (guint i = watcher->subjects->len; i--;) {
        Subject *subject = watcher->subjects->pdata[i];
        uint32_t at_exit = 0;
        if (!is_running(subject)) g_ptr_array_remove_index_fast(watcher->subjects, i);
        /* Several runs may share a folder. Whoever locks the file's second byte first looks after
         * it. */
        else if (!lock_byte(subject, F_OFD_SETLK, F_WRLCK, 1))
            continue;
        else if (pread(subject->header_file, &at_exit, sizeof at_exit,
                       offsetof(TraceHeader, wants_snapshot)) > 0 &&
                 (at_exit || is_due(subject)))
            take_snapshot(watcher, subject, at_exit);
    }
}

int watcher_take_all(Watcher *watcher) {
    find_subjects(watcher);
    int taken = 0;
    FOR_EACH (Subject, subject, watcher->subjects)
        taken += is_running(subject) && take_snapshot(watcher, subject, false);
    return taken;
}
