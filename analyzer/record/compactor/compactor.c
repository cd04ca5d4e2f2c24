#include "record/compactor/compactor.h"

#include "base/format.h"
#include "record/compactor/compact.h"
#include "record/compactor/ended.h"
#include "trace/refresh.h"
#include "trace/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Seconds between looks: at the bound file's count, at least, and at the folder itself. The count
 * is left alone for as long as programs that write so many bytes a second need to make a round due.
 */
#define FASTEST_WRITING 1e9
#define COUNT_POLL 0.01
#define LISTING_POLL 0.5
/* After a round that freed nothing, it rests this many times as long as that took. */
#define REST_FACTOR 20

/* Ended images are packed once the folder has more trace files than this. Without a bound, only
 * those that take at most so many bytes. */
enum { MOST_FILES = 256, LARGEST_BRIEF = 512 << 10 };
/* An image is compacted once it has this much besides its rings: one that runs, and one that has
 * ended. */
enum { LEAST_TO_COMPACT = 128 << 10, LEAST_ENDED_TO_COMPACT = 16 << 10 };

/* A round is due when this share of the room that the last one left has been used. The rest is for
 * what is written during the round. If there was no room, the trace may grow by the second share.
 */
#define ROOM_SHARE 0.25
#define OVERFLOW_SHARE 0.25
/* When a round leaves more than the first share of the bound in use, ended images are removed, to
 * come down to the second. */
#define CROWDED_SHARE 0.6
#define THINNED_SHARE 0.5
/* Recording stops at this many times the bound, or what the live blocks and rings need if that is
 * more. */
enum { CEILING_FACTOR = 4 };

struct Compactor {
    Folder folder;
    bool has_begun;
    uint64_t settled; /* the bytes that the last round left */
    double next_listing, rested_until;
};

/* One of this machine's images that has files of its own. */
typedef struct {
    char *path;
    bool is_running, is_awaited, has_snapshots_to_come;
    uint64_t bytes, checkpoint_bytes; /* on the disk */
} Loose;

Compactor *compactor_new(const char *folder) {
    return g_memdup2(&(Compactor){folder_open(folder)}, sizeof(Compactor));
}

void compactor_free(Compactor *compactor) {
    folder_close(&compactor->folder);
    g_free(compactor);
}

/* ---- What the folder holds ---- */

static void clear_loose(void *loose) { g_free(((Loose *)loose)->path); }

/* `seep run` will write into its command's file how that ended. */
static bool is_seep(int pid) {
    struct stat own, other;
    return stat("/proc/self/exe", &own) == 0 && stat(text("/proc/%d/exe", pid), &other) == 0 &&
           own.st_ino == other.st_ino && own.st_dev == other.st_dev;
}

static Writer writer_of(const Image *image) {
    int file = image_open_member(image, MEMBER_TRACE);
    Writer writer = image_writer(file);
    if (file >= 0) close(file);
    return writer;
}

/* A clone outlives its process. */
static bool has_snapshots_to_come(const Image *image) {
    int file = image_open_member(image, MEMBER_TRACE);
    struct flock lock = {.l_type = F_RDLCK, .l_start = LOCK_SNAPSHOTS, .l_len = 1};
    bool is_locked = fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    if (file >= 0) close(file);
    return is_locked;
}

static GArray *list_loose(const GPtrArray *paths) {
    GArray *all = ARRAY_OF(Loose);
    g_array_set_clear_func(all, clear_loose);
    FOR_EACH (char, path, paths) {
        TEXT_SCOPE;
        const char *why;
        Image *image = image_open(path, &why);
        if (!image) continue;
        Writer writer = writer_of(image);
        if (writer != WRITER_UNKNOWN && strcmp(image->header.host, g_get_host_name()) == 0)
            APPEND(Loose, all, g_strdup(path), writer == WRITER_RUNNING,
                   .is_awaited = is_seep(image->header.ppid),
                   .has_snapshots_to_come = has_snapshots_to_come(image),
                   .checkpoint_bytes = disk_bytes(text("%s" TRACE_CHECKPOINT_SUFFIX, path)),
                   .bytes = disk_bytes(path));
        image_free(image);
    }
    return all;
}

/* ---- A round ---- */

static uint64_t chunk_bytes(Image *image) {
    image_refresh(image);
    image_rest(image);
    uint64_t bytes = 0;
    FOR_EACH (Stream, stream, image->streams) {
        if (!stream) continue;
        FOR_EACH_VALUE (Chunk, chunk, stream->chunks)
            bytes += chunk->notes_size + chunk->events_size;
    }
    return bytes;
}

/* A checkpoint is written whole, so that waits until the chunks are a fair part of its size. */
static bool is_worth_compacting(const Loose *loose, uint64_t bytes) {
    if (!loose->is_running)
        return !loose->has_snapshots_to_come &&
               (loose->checkpoint_bytes || bytes > LEAST_ENDED_TO_COMPACT);
    return bytes > MAX(LEAST_TO_COMPACT, loose->checkpoint_bytes / 4);
}

/* Returns the bytes that should have been compacted, and could not be. */
static uint64_t compact_round(Compactor *compactor, const GArray *all) {
    g_autoptr(GArray) requests = ARRAY_OF(CompactionRequest);
    bool wants_any = false;
    FOR_EACH_VALUE (Loose, loose, all) {
        TEXT_SCOPE;
        const char *why;
        Image *image = image_open(loose->path, &why);
        if (!image) continue;
        uint64_t bytes = chunk_bytes(image);
        bool is_wanted = is_worth_compacting(loose, bytes);
        wants_any |= is_wanted;
        if (is_wanted || loose->is_running)
            APPEND(CompactionRequest, requests, image, is_wanted, bytes);
        else
            image_free(image);
    }
    if (wants_any) return compact_images(&compactor->folder, requests);
    FOR_EACH_VALUE (CompactionRequest, request, requests) image_free(request->image);
    return 0;
}

/* A perf map is read by its path. */
static void pack_round(Compactor *compactor, const GArray *all, uint64_t largest) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    FOR_EACH_VALUE (Loose, loose, all) {
        TEXT_SCOPE;
        if (!loose->is_running && !loose->has_snapshots_to_come && !loose->is_awaited &&
            loose->bytes <= largest &&
            access(text("%s" TRACE_PERF_MAP_SUFFIX, loose->path), F_OK) != 0)
            g_ptr_array_add(paths, loose->path);
    }
    ended_pack(&compactor->folder, paths);
}

static void pack_if_many(Compactor *compactor) {
    g_autoptr(GPtrArray) paths = trace_files(compactor->folder.path);
    if (paths->len <= MOST_FILES) return;
    double start = seconds_now();
    g_autoptr(GArray) all = list_loose(paths);
    compactor->next_listing += REST_FACTOR * (seconds_now() - start);
    pack_round(compactor, all, LARGEST_BRIEF);
    if (compactor->folder.bound) ended_thin(&compactor->folder, 0);
}

/* Negative once it is due. */
static double bytes_until_round(const Compactor *compactor) {
    double settled = (double)compactor->settled,
           room = (double)compactor->folder.bound->bound - settled;
    return settled + (room > 0 ? ROOM_SHARE * room : OVERFLOW_SHARE * settled) -
           (double)folder_used(&compactor->folder);
}

static void set_ceiling(const Compactor *compactor, uint64_t needed) {
    TraceBound *bound = compactor->folder.bound;
    bound->ceiling = CEILING_FACTOR * MIN(MAX(bound->bound, needed), TRACE_MAX_SIZE);
}

static void make_room(Compactor *compactor) {
    Folder *folder = &compactor->folder;
    double start = seconds_now(), bound = (double)folder->bound->bound;
    uint64_t before = folder_measure(folder), written = folder_written(folder);
    g_autoptr(GPtrArray) paths = trace_files(folder->path);
    g_autoptr(GArray) all = list_loose(paths);
    uint64_t stuck = compact_round(compactor, all);
    pack_round(compactor, all, UINT64_MAX);

    /* What was written meanwhile is for the next round. */
    uint64_t used = folder_measure(folder);
    compactor->settled = used - MIN(used, folder_written(folder) - written);
    double settled = (double)compactor->settled;
    ended_thin(folder,
               settled > CROWDED_SHARE * bound ? (uint64_t)(settled - THINNED_SHARE * bound) : 0);
    set_ceiling(compactor, compactor->settled - MIN(compactor->settled, stuck));
    if (compactor->settled >= before)
        compactor->rested_until =
            seconds_now() + fmin(REST_FACTOR * (seconds_now() - start), LISTING_POLL);
    compactor->settled = MIN(compactor->settled, folder_measure(folder));
    malloc_trim(0);
}

double compactor_poll(Compactor *compactor) {
    TEXT_SCOPE;
    Folder *folder = &compactor->folder;
    if (!folder_claim(folder)) return LISTING_POLL;
    if (folder->bound && !compactor->has_begun) {
        compactor->has_begun = true;
        folder_remove_drafts(folder);
        if (folder->bound->ceiling <= folder->bound->bound) set_ceiling(compactor, 0);
    }
    if (seconds_now() >= compactor->next_listing) {
        compactor->next_listing = seconds_now() + LISTING_POLL;
        pack_if_many(compactor);
        double start = seconds_now();
        if (folder->bound) folder_measure(folder);
        compactor->next_listing += REST_FACTOR * (seconds_now() - start);
    }
    if (!folder->bound) return LISTING_POLL;
    if (bytes_until_round(compactor) < 0 && seconds_now() >= compactor->rested_until)
        make_room(compactor);
    return CLAMP(bytes_until_round(compactor) / FASTEST_WRITING, COUNT_POLL, LISTING_POLL);
}

bool compactor_tidy(Compactor *compactor) {
    TEXT_SCOPE;
    Folder *folder = &compactor->folder;
    if (!folder_claim(folder)) return false;
    pack_if_many(compactor);
    if (!folder->bound) return false;
    if (folder_measure(folder) > folder->bound->bound / 2) make_room(compactor);
    g_autoptr(GPtrArray) paths = trace_files(folder->path);
    g_autoptr(GArray) all = list_loose(paths);
    bool goes_on = false;
    FOR_EACH_VALUE (Loose, loose, all) {
        goes_on |= loose->is_running;
        if (!loose->is_running && loose->checkpoint_bytes) ended_close_up(folder, loose->path);
    }
    folder_measure(folder);
    return goes_on;
}

/* ---- Before a run ---- */

/* In a process of its own, as a seccomp filter may kill for the call. */
static const char *why_cannot_punch(int file) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return g_strerror(errno);
    int child = fork();
    bool can = false;
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        can = punch_hole(file, (Extent){0, TRACE_HEADER_SIZE});
        _exit(write(ends[1], &can, sizeof can) < 0);
    }
    close(ends[1]);
    bool has_answered = read(ends[0], &can, sizeof can) > 0;
    close(ends[0]);
    if (child > 0) waitpid(child, NULL, 0);
    return can            ? NULL
           : has_answered ? "its file system cannot free a part of a file"
                          : "seep is not allowed to free a part of a file";
}

const char *compactor_refusal(const char *folder) {
    g_autofree char *probe = g_build_filename(folder, ".seep-XXXXXX", NULL);
    int file = g_mkstemp(probe);
    if (file < 0) return g_strerror(errno);
    const char *why = image_writer(file) == WRITER_UNKNOWN ? "its file system has no locks"
                                                           : why_cannot_punch(file);
    close(file);
    unlink(probe);
    return why;
}

void compactor_set_bound(const char *folder, TraceBound bound) {
    const char *path = text("%s/" TRACE_BOUND_FILE, folder);
    int file = open_private(path, O_WRONLY);
    if (file < 0 ||
        !write_at(file, &bound.bound, sizeof bound.bound, offsetof(TraceBound, bound)) ||
        !write_at(file, &bound.is_default, sizeof bound.is_default,
                  offsetof(TraceBound, is_default)))
        fail("cannot write %s: %s", path, g_strerror(errno));
    close(file);
}
