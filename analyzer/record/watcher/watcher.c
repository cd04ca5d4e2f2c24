#include "record/watcher/watcher.h"

#include "base/format.h"
#include "heap/runtimes/runtimes.h"
#include "record/snapshot/schedule.h"
#include "record/watcher/calls.h"
#include "record/watcher/sampler.h"
#include "trace/trace.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Of a process's time, for reading its snapshots: by default, and where the user waits for them. */
#define READING_SHARE 0.1
#define ASKED_READING_SHARE 0.4
/* Seconds. */
#define LAST_POLL 0.004
#define LISTING_POLL 0.02
#define LISTING_POLL_PER_FILE 1e-4
/* Waking costs more than most jobs do, so one that is nearly due is done early. */
#define NEARLY_DUE 0.006
/* A worker gets a snapshot once it has copied so many bytes, and so many times what any had at its
 * parent's last one. */
enum { FIRST_COPIES = 12 << 20, MORE_COPIES = 6 };

typedef struct {
    Image *image;
    int file;
    Sampler *sampler;   /* NULL if it is out of reach, or another's */
    Schedule *schedule; /* NULL if it gets no snapshots */
} Watched;

struct Watcher {
    char *folder;
    WatchPurpose purpose;
    int lock, calls;
    Queue *queue;
    GHashTable *seen;   /* paths */
    GHashTable *copies; /* by a parent's file: those bytes */
    GPtrArray *all;     /* Watched */
    double next_listing;
    bool is_finishing; /* it takes on no more processes */
};

static void free_watched(void *data) {
    Watched *watched = data;
    g_clear_pointer(&watched->sampler, sampler_free);
    g_clear_pointer(&watched->schedule, schedule_free);
    image_free(watched->image);
    if (watched->file >= 0) close(watched->file);
    g_free(watched);
}

static GHashTable *set_of_paths(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Watcher *watcher_new(const char *folder, WatchPurpose purpose) {
    Watcher watcher = {g_strdup(folder),
                       purpose,
                       open_private(text("%s/" TRACE_LOCK_FILE, folder), O_RDWR),
                       calls_open(folder),
                       queue_new(runtimes, purpose == WATCH_HOLDERS),
                       set_of_paths(),
                       set_of_paths(),
                       g_ptr_array_new_with_free_func(free_watched)};
    /* While this is held, a process waits for an answer even before it has been found. */
    fcntl(watcher.lock, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_len = 1});
    return g_memdup2(&watcher, sizeof watcher);
}

void watcher_free(Watcher *watcher) {
    queue_free(watcher->queue);
    g_ptr_array_unref(watcher->all);
    g_hash_table_unref(watcher->seen);
    g_hash_table_unref(watcher->copies);
    if (watcher->lock >= 0) close(watcher->lock);
    g_free(watcher->folder);
    g_free(watcher);
}

static bool is_running(const Watched *watched) {
    return image_writer(watched->file) == WRITER_RUNNING;
}

/* Several runs may share a folder. Whoever locks a byte first does that job for the image. */
static bool claim(const Watched *watched, int byte) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(watched->file, F_OFD_SETLK, &lock) == 0;
}

static bool wants_snapshots(const Watcher *watcher, const Watched *watched) {
    return watched->image->header.flags & (TRACE_HOLDERS | TRACE_UNASKED_HOLDERS) ||
           (watcher->purpose == WATCH_PRELOADED && watched->sampler);
}

static void watch(Watcher *watcher, Image *image) {
    Watched *watched = g_memdup2(&(Watched){image, open_own(image->path, O_RDWR)}, sizeof *watched);
    /* With a shared folder, another machine's seep looks after that machine's processes. */
    if (strcmp(image->header.host, g_get_host_name()) != 0 || !is_running(watched) ||
        watcher->is_finishing)
        return free_watched(watched);
    if (image_shares_pids(image) && claim(watched, LOCK_SAMPLES))
        watched->sampler = sampler_new(image, watched->file);
    bool is_asked = watcher->purpose == WATCH_CHECK || image->header.flags & TRACE_HOLDERS;
    if (wants_snapshots(watcher, watched))
        watched->schedule = schedule_new(image, watched->file, watcher->queue,
                                         is_asked ? ASKED_READING_SHARE : READING_SHARE);
    g_ptr_array_add(watcher->all, watched);
}

static void find_new(Watcher *watcher) {
    watcher->next_listing =
        seconds_now() + LISTING_POLL + LISTING_POLL_PER_FILE * g_hash_table_size(watcher->seen);
    g_autoptr(GPtrArray) paths = trace_files(watcher->folder);
    /* Files that have been packed are forgotten. */
    g_autoptr(GHashTable) seen = watcher->seen;
    watcher->seen = set_of_paths();
    FOR_EACH (char, path, paths) {
        const char *why;
        bool is_new = !g_hash_table_contains(seen, path);
        Image *image = is_new ? image_open(path, &why) : NULL;
        if (image || !is_new) g_hash_table_add(watcher->seen, g_strdup(path));
        if (image) watch(watcher, image);
    }
}

/* The workers of one parent mostly copy the same data, so one snapshot does for all. */
static void ask_if_copying(Watcher *watcher, const Watched *watched) {
    uint64_t bytes;
    const GArray *copied = sampler_copied(watched->sampler, &bytes);
    const char *parent = watched->image->header.forked_from;
    if (bytes < MAX(FIRST_COPIES,
                    MORE_COPIES * GPOINTER_TO_SIZE(g_hash_table_lookup(watcher->copies, parent))))
        return;
    g_hash_table_insert(watcher->copies, g_strdup(parent), GSIZE_TO_POINTER(bytes));
    schedule_ask_for_copies(watched->schedule, copied);
}

/* Returns when it should be called again. */
static double poll_all(Watcher *watcher) {
    TEXT_SCOPE;
    bool was_called = eventfd_read(watcher->calls, &(eventfd_t){0}) == 0;
    if (was_called || seconds_now() + NEARLY_DUE >= watcher->next_listing) find_new(watcher);
    queue_poll(watcher->queue);
    double next = fmin(watcher->next_listing,
                       queue_is_empty(watcher->queue) ? INFINITY : seconds_now() + LISTING_POLL);
    for (guint i = watcher->all->len; i--;) {
        Watched *watched = watcher->all->pdata[i];
        bool runs = is_running(watched),
             has_snapshots = watched->schedule && claim(watched, LOCK_SNAPSHOTS);
        if (has_snapshots)
            next = fmin(next, seconds_now() + schedule_poll(watched->schedule, runs));
        if (runs && watched->sampler) next = fmin(next, sampler_poll(watched->sampler));
        if (runs && watched->sampler && has_snapshots) ask_if_copying(watcher, watched);
        if (!runs && (!has_snapshots || schedule_is_idle(watched->schedule)))
            g_ptr_array_remove_index_fast(watcher->all, i);
    }
    if (queue_is_empty(watcher->queue)) return next;
    queue_poll(watcher->queue);
    return watcher->is_finishing ? fmin(next, seconds_now() + LAST_POLL) : next;
}

/* Returns whether `link` can be read. */
static bool wait_until(const Watcher *watcher, double time, int link) {
    double whole, part = modf(fmax(time - seconds_now(), 0), &whole);
    struct pollfd waits[] = {{link, POLLIN}, {watcher->calls, POLLIN}};
    ppoll(waits, G_N_ELEMENTS(waits), &(struct timespec){(time_t)whole, (long)(part * 1e9)}, NULL);
    return waits[0].revents;
}

bool watcher_serve(Watcher *watcher, int link) {
    return !wait_until(watcher, poll_all(watcher), link);
}

static bool is_busy(const Watcher *watcher) {
    FOR_EACH (Watched, watched, watcher->all)
        if (watched->schedule && claim(watched, LOCK_SNAPSHOTS) &&
            !schedule_is_idle(watched->schedule))
            return true;
    return false;
}

void watcher_finish(Watcher *watcher) {
    watcher->is_finishing = true;
    fcntl(watcher->lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_len = 1});
    FOR_EACH (Watched, watched, watcher->all)
        if (watched->schedule && claim(watched, LOCK_SNAPSHOTS)) schedule_finish(watched->schedule);
    for (double next; next = poll_all(watcher), is_busy(watcher);) wait_until(watcher, next, -1);
}
