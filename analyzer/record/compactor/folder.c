#include "record/compactor/folder.h"

#include "base/format.h"
#include "trace/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Seconds to wait for readers: without a bound, and with one. */
#define BRIEF_WAIT 0.2
#define LONGEST_WAIT 60.0
/* Under a bound, the wait also ends when this share of it is in use. */
#define NEARLY_FULL 0.9

Folder folder_open(const char *path) {
    return (Folder){g_strdup(path), open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), -1};
}

void folder_close(Folder *folder) {
    if (folder->bound) munmap(folder->bound, sizeof *folder->bound), close(folder->bound_file);
    close(folder->descriptor);
    g_free(folder->path);
}

static void map_bound(Folder *folder) {
    int file = openat(folder->descriptor, TRACE_BOUND_FILE, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (file < 0) return;
    if ((folder->bound = map_shared(file, sizeof *folder->bound)))
        folder->bound_file = file;
    else
        close(file);
}

bool folder_claim(Folder *folder) {
    if (!folder->bound) map_bound(folder);
    struct flock lock = {
        .l_type = F_WRLCK, .l_start = g_str_hash(g_get_host_name()) >> 1, .l_len = 1};
    return !folder->bound ||
           (folder->bound->bound && fcntl(folder->bound_file, F_OFD_SETLK, &lock) == 0);
}

uint64_t disk_bytes(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_blocks * S_BLKSIZE : 0;
}

uint64_t folder_used(const Folder *folder) {
    return __atomic_load_n(&folder->bound->used, __ATOMIC_RELAXED);
}

/* What is written during the listing is added to the count, so at worst it counts twice. */
uint64_t folder_measure(Folder *folder) {
    TraceBound *bound = folder->bound;
    uint64_t before = folder_used(folder), used = 0;
    g_autoptr(GDir) listing = g_dir_open(folder->path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        TEXT_SCOPE;
        if (trace_owns(name)) used += disk_bytes(text("%s/%s", folder->path, name));
    }
    __atomic_fetch_add(&bound->used, used - before, __ATOMIC_RELAXED);
    folder->corrections += used - before;
    bound->most_used = MAX(bound->most_used, used);
    return used;
}

static bool is_nearly_full(const Folder *folder) {
    return folder->bound &&
           (double)folder_used(folder) > NEARLY_FULL * (double)folder->bound->bound;
}

bool folder_begin_change(const Folder *folder) {
    double deadline = seconds_now() + (folder->bound ? LONGEST_WAIT : BRIEF_WAIT);
    while (flock(folder->descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || seconds_now() > deadline || is_nearly_full(folder))
            return folder->bound;
        g_usleep(5000);
    }
    return true;
}

void folder_end_change(const Folder *folder) { flock(folder->descriptor, LOCK_UN); }

static const char *host_in_names(void) {
    return g_strdelimit((char *)text("%s", g_get_host_name()), "/", '_');
}

const char *folder_draft(const Folder *folder, const char *name) {
    return text("%s/%s+%s" TRACE_DRAFT_SUFFIX, folder->path, host_in_names(), name);
}

const char *folder_pack(const Folder *folder) {
    return text("%s/%s" TRACE_PACK_SUFFIX, folder->path, host_in_names());
}

void folder_remove_drafts(const Folder *folder) {
    const char *prefix = text("%s+", host_in_names());
    g_autoptr(GDir) listing = g_dir_open(folder->path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_prefix(name, prefix) && g_str_has_suffix(name, TRACE_DRAFT_SUFFIX))
            unlinkat(folder->descriptor, name, 0);
}

void folder_failed(Folder *folder, const char *what) {
    const char *why = g_strerror(errno);
    if (!__atomic_exchange_n(&folder->has_said_failure, true, __ATOMIC_RELAXED))
        say("cannot %s in %s: %s", what, folder->path, why);
}
