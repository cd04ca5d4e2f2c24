#include "record/watcher/watcher.h"

#include "base/format.h"
#include "heap/runtimes/runtimes.h"
#include "record/snapshot/snapshot.h"
#include "record/watcher/sampler.h"
#include "trace/trace.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Seconds. A process may be waiting for its snapshot, so those are looked after more often. */
#define SNAPSHOT_POLL 0.002
#define LISTING_POLL 0.02
#define LISTING_POLL_PER_FILE 1e-4
/* Waking costs more than most jobs do, so one that is nearly due is done early. */
#define NEARLY_DUE 0.006

typedef struct {
    Image *image;
    int file;
    Sampler *sampler;         /* NULL if it is out of reach, or another's */
    Snapshotter *snapshotter; /* NULL if it wants no snapshots */
    double next_snapshot_poll;
} Watched;

struct Watcher {
    char *folder;
    bool is_asked, has_said_why;
    int lock;
    GHashTable *seen;       /* paths */
    GPtrArray *all;         /* Watched */
    struct timespec listed; /* the folder's mtime at the last look */
    double next_listing;
    uint32_t wanted_flags; /* an image with one of these gets snapshots */
};

static void free_watched(void *data) {
    Watched *watched = data;
    g_clear_pointer(&watched->sampler, sampler_free);
    g_clear_pointer(&watched->snapshotter, snapshotter_free);
    image_free(watched->image);
    if (watched->file >= 0) close(watched->file);
    g_free(watched);
}

static GHashTable *set_of_paths(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Watcher *watcher_new(const char *folder, bool is_asked) {
    Watcher watcher = {g_strdup(folder),
                       is_asked,
                       .wanted_flags = is_asked ? TRACE_HOLDERS : TRACE_UNASKED_HOLDERS,
                       .lock = -1,
                       .seen = set_of_paths(),
                       .all = g_ptr_array_new_with_free_func(free_watched)};
    if (is_asked) {
        /* While this is held, a process that exits waits for its last snapshot. */
        watcher.lock = open_private(text("%s/" TRACE_LOCK_FILE, folder), O_RDWR);
        fcntl(watcher.lock, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_len = 1});
    }
    return g_memdup2(&watcher, sizeof watcher);
}

void watcher_free(Watcher *watcher) {
    g_ptr_array_unref(watcher->all);
    g_hash_table_unref(watcher->seen);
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

static void watch(Watcher *watcher, Image *image) {
    Watched *watched = g_memdup2(&(Watched){image, open_own(image->path, O_RDWR)}, sizeof *watched);
    /* With a shared folder, another machine's seep looks after that machine's processes. */
    if (strcmp(image->header.host, g_get_host_name()) != 0 || !is_running(watched))
        return free_watched(watched);
    if (image->header.flags & watcher->wanted_flags)
        watched->snapshotter = snapshotter_new(image->path, watched->file, runtimes);
    if (image_shares_pids(image) && claim(watched, LOCK_SAMPLES))
        watched->sampler = sampler_new(image, watched->file);
    g_ptr_array_add(watcher->all, watched);
}

static void find_new(Watcher *watcher) {
    struct stat folder = {0};
    stat(watcher->folder, &folder);
    /* An mtime is coarse, so look now and then even if it is the same. */
    bool has_changed = memcmp(&folder.st_mtim, &watcher->listed, sizeof watcher->listed) != 0;
    if (!(has_changed && watcher->is_asked) && seconds_now() + NEARLY_DUE < watcher->next_listing)
        return;
    watcher->listed = folder.st_mtim;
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

static void say_once(Watcher *watcher, const char *why) {
    if (why && !watcher->has_said_why) say("%s", why);
    watcher->has_said_why |= why != NULL;
}

double watcher_poll(Watcher *watcher) {
    TEXT_SCOPE;
    find_new(watcher);
    double next = watcher->is_asked ? seconds_now() + SNAPSHOT_POLL : watcher->next_listing;
    for (guint i = watcher->all->len; i--;) {
        Watched *watched = watcher->all->pdata[i];
        if (!is_running(watched)) {
            g_ptr_array_remove_index_fast(watcher->all, i);
            continue;
        }
        if (watched->sampler) next = fmin(next, sampler_poll(watched->sampler));
        if (!watched->snapshotter || !claim(watched, LOCK_SNAPSHOTS)) continue;
        if (seconds_now() + NEARLY_DUE >= watched->next_snapshot_poll) {
            const char *why = NULL;
            double wait = snapshotter_poll(watched->snapshotter, &why);
            watched->next_snapshot_poll = seconds_now() + wait;
            say_once(watcher, why);
        }
        next = fmin(next, watched->next_snapshot_poll);
    }
    return fmax(next - seconds_now(), 0);
}

int watcher_take_all(Watcher *watcher) {
    watcher->wanted_flags = TRACE_HOLDERS | TRACE_UNASKED_HOLDERS;
    find_new(watcher);
    int taken = 0;
    FOR_EACH (Watched, watched, watcher->all) {
        const char *why = NULL;
        taken += watched->snapshotter && snapshotter_take(watched->snapshotter, &why);
        say_once(watcher, why);
    }
    return !taken && watcher->has_said_why ? -1 : taken;
}

void watcher_finish(Watcher *watcher) {
    FOR_EACH (Watched, watched, watcher->all) {
        const char *why = NULL;
        if (watched->snapshotter && claim(watched, LOCK_SNAPSHOTS))
            snapshotter_finish(watched->snapshotter, &why);
        say_once(watcher, why);
    }
}
