#include "trace/file.h"

#include "base/clock.h"
#include "base/config.h"
#include "base/descriptor.h"
#include "base/libc_calls.h"
#include "base/seccomp.h"
#include "trace/identity.h"
#include "trace/room.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Each time that the file has grown by this much, the shim looks whether it is still there. */
enum { PATH_CHECK_BYTES = 256 << 10 };

PER_PROCESS TraceHeader *file_header;

/* A forked child still sees its parent's values here, until it creates its own file. */
static struct {
    union { /* one write makes the file whole, whenever its process is killed */
        TraceHeader first_page;
        char whole_page[TRACE_HEADER_SIZE];
    };
    TraceHeader *mapped;
    char path[PATH_MAX], name[sizeof file_header->forked_from];
    Descriptor held;
    int folder_error; /* why the folder could not be made, or 0 */
    int *warned;      /* shared by all that fork from this program */
} file;

/* An empty file needs no disk block and no descriptor, so most faults leave room for this one. */
static bool first_of_job_to_warn(void) {
    static char path[PATH_MAX];
    char group[24];
    text_join(path, sizeof path, config.folder, "/", file.first_page.host, "-",
              text_number(group, sys(getpgid, 0)), TRACE_WARNED_SUFFIX, NULL);
    return sys(mknodat, AT_FDCWD, path, S_IFREG | TRACE_FILE_MODE, 0) != -EEXIST;
}

static void warn_once(const char *what, int error) {
    if (config.waits) return; /* `seep attach` says it */
    if (!SWAP_IF(*file.warned, 0, 1) || !first_of_job_to_warn()) return;
    const char *why = libc_error_text(error);
    if (error == EDQUOT && config.max_size) why = "the trace reached its size cap";
    if (error == STOP_NO_COMPACTOR)
        why = "the trace reached SEEP_KEEP, and no `seep watch` compacts it";
    if (error == STOP_COMPACTOR_BEHIND) why = "the trace grows faster than it can be compacted";
    if (error == STOP_NO_ROOM)
        why =
            "the trace has taken its share of the free space, and the rest is left to the program";
    if (error == STOP_NO_MEMORY) why = "the trace is in memory (tmpfs), and has taken its share";
    if (error == ENOENT) why = "the trace folder is gone";
    if (error == EAGAIN) why = "too many threads at once";
    if (error == STOP_NO_CLOCK) why = "the program has turned the processor's clock off";
    if (error == ENOSYS) why = "a seccomp filter forbids it";
    sys_warn(what, why ? why : "unknown error");
}

void file_stop(int error) {
    if (!SWAP_IF(file_header->stopped_ticks, 0, clock_ticks())) return;
    if (error == ENOMEM && seccomp_in_use()) error = ENOSYS; /* a mapping that was never tried */
    STORE(file_header->stop_errno, error);
    warn_once("recording stopped, the program runs on", error);
}

static long open_raw(const char *path, int flags) {
    return sys(openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOFOLLOW, TRACE_FILE_MODE);
}

/* On NFS, fstat writes back every dirty ring. So a flush knows the descriptor by its position,
 * which no write uses: a *tag* between 1 and 2 GiB, drawn from the image's start. */
static long tag(void) {
    return 1 << 30 | (file.first_page.start_steady_ns * TRACE_MIXER) >> 34 | 1;
}
static void put_tag(long descriptor) { sys(lseek, descriptor, tag(), SEEK_SET); }
static bool has_tag(long descriptor) { return sys(lseek, descriptor, 0, SEEK_CUR) == tag(); }

static bool may_be_deleted(uint64_t offset, size_t size) {
    return offset / PATH_CHECK_BYTES != (offset + size) / PATH_CHECK_BYTES &&
           sys(faccessat, AT_FDCWD, file.path, F_OK) == -ENOENT;
}

static long usable_descriptor(void) {
    struct stat status = {0};
    int held = LOAD(file.held.number);
    if (descriptor_is(&file.held, held, &status)) return status.st_nlink ? held : -ENOENT;
    long again = descriptor_open_high(file.path, O_RDWR);
    if (again < 0) return again;
    bool same = descriptor_is(&file.held, again, &status);
    put_tag(again);
    if (same && (again == held || SWAP_IF(file.held.number, held, (int)again))) return again;
    sys(close, again);
    return same ? LOAD(file.held.number) : -ENOENT;
}

void file_keep_open(void) {
    if (!file_stopped()) usable_descriptor();
}

/* Going past RLIMIT_FSIZE would raise SIGXFSZ, so ask first. Returns an error, or 0. */
static long check_limit(uint64_t end) {
    struct rlimit limit = {0};
    long error = sys(prlimit64, 0, RLIMIT_FSIZE, 0, &limit);
    return error ? error : end <= limit.rlim_cur ? 0 : -EFBIG;
}

/* Claims `size` bytes at the end. Returns the descriptor to write them with, or an error. */
static long reserve(size_t size, uint64_t *offset) {
    int held = LOAD(file.held.number);
    long descriptor =
        has_tag(held) && !may_be_deleted(LOAD(file_header->end), size) ? held : usable_descriptor();
    long error = descriptor < 0 ? descriptor : -room_for(descriptor, size);
    if (error) return error;
    *offset = FETCH_ADD(file_header->end, size);
    return check_limit(*offset + size) ?: descriptor;
}

static long write_at(long descriptor, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        long result = sys(pwrite64, descriptor, (char *)bytes + done, size - done, offset + done);
        if (result > 0)
            done += result;
        else if (result != -EINTR)
            return result ? result : -ENOSPC;
    }
    return 0;
}

/* Writes zeros first, so that a full disk is an error now and not a SIGBUS later. */
static long map_new_range(long descriptor, uint64_t offset, size_t size, size_t mapped) {
    static char zeros[1 << 16];
    for (size_t done = 0; done < size; done += sizeof zeros) {
        size_t part = size - done < sizeof zeros ? size - done : sizeof zeros;
        long error = write_at(descriptor, zeros, part, offset + done);
        if (error) return error;
    }
    long at = sys(mmap, 0, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
    return at == -EAGAIN ? -ENOMEM : at; /* under mlockall, past the limit on locked memory */
}

bool file_append(const void *bytes, size_t size) {
    if (file_stopped()) return false;
    uint64_t offset = 0;
    long result = reserve(size, &offset);
    if (result >= 0) result = write_at(result, bytes, size, offset);
    if (result < 0) file_stop((int)-result);
    return result >= 0;
}

static long map_ring(uint32_t stream, size_t size) {
    size_t page = sys_page_size(), whole = sizeof(TraceBlock) + page + size;
    uint64_t offset = 0;
    long descriptor = reserve(whole, &offset);
    if (descriptor < 0) return descriptor;
    uint64_t body = offset + sizeof(TraceBlock), start = (body + page - 1) & -page;
    TraceBlock block = {.kind = BLOCK_RING,
                        .stream = stream,
                        .first_size = start - body,
                        .second_size = offset + whole - start};
    block.checksum = trace_block_checksum(&block);
    long ring = map_new_range(descriptor, start, block.second_size, size);
    if (ring < 0) return ring;
    sys(madvise, ring, size, MADV_DONTFORK);
    long error = write_at(descriptor, &block, sizeof block, offset);
    return error ? error : ring;
}

TraceRing *file_map_ring(uint32_t stream, size_t size) {
    if (file_stopped()) return NULL;
    long ring = map_ring(stream, size);
    if (ring < 0) file_stop((int)-ring);
    return ring < 0 ? NULL : (TraceRing *)ring;
}

void file_calibrate(void) {
    uint64_t before = clock_ticks(), now = clock_monotonic_ns(), after = clock_ticks();
    uint64_t elapsed = before / 2 + after / 2 - file_header->start_ticks;
    bool preempted = (after - before) * 100 > elapsed;
    if (!clock_is_tsc || preempted) return;
    double length = (double)(now - file.first_page.start_steady_ns) / (double)elapsed;
    if (length > 0.1 && length < 100)
        __atomic_store(&file_header->ns_per_tick, &length, __ATOMIC_RELAXED);
}

static void make_folders(void) {
    if (sys_exists(config.folder)) return;
    text_join(file.path, sizeof file.path, config.folder, "/", NULL);
    for (char *slash = file.path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        bool is_last = !slash[strspn(slash, "/")];
        *slash = 0;
        long error = sys(mkdirat, AT_FDCWD, file.path, is_last ? TRACE_FOLDER_MODE : 0777);
        if (error != -ENOENT) file.folder_error = error == -EEXIST ? 0 : (int)-error;
    }
}

static void describe_recording(TraceHeader *header, uint32_t flags) {
    memcpy(header->magic, TRACE_MAGIC, sizeof header->magic);
    header->version = TRACE_VERSION;
    header->flags = flags;
    header->sample_interval = config.sample_interval;
    header->end = TRACE_HEADER_SIZE;
    header->own_memory_at = (uintptr_t)&sys_own_memory;
}

void file_prepare(uint32_t flags) {
    TraceHeader *header = &file.first_page;
    describe_recording(header, flags);
    identity_command(header);
    static int unshared;
    long shared =
        sys(mmap, 0, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    file.warned = shared < 0 ? &unshared : (int *)shared;
    make_folders();
    room_prepare();
}

static void describe_image(TraceHeader *header) {
    text_join(header->forked_from, sizeof header->forked_from, file.name, NULL);
    identity_process(header);
    identity_start(header);
    char pid[24], time[24];
    text_join(file.name, sizeof file.name, header->host, "-", text_number(pid, header->pid), "-",
              text_number(time, header->start_realtime_ns), TRACE_SUFFIX, NULL);
    for (char *slash; (slash = strchr(file.name, '/'));) *slash = '_';
}

/* Writes the header, and maps it; at `place`, unless that is NULL. */
static long begin_file(long descriptor, void *place) {
    /* The mapping keeps this lock until the image ends, which tells a reader that it still runs. */
    struct flock lock = {.l_type = F_WRLCK, .l_len = 1};
    if (sys(fcntl, descriptor, F_OFD_SETLK, &lock) != 0) file.first_page.flags |= TRACE_NO_LOCKS;
    if (room_is_shared()) file.first_page.flags |= TRACE_COUNTED;
    file.first_page.checksum = trace_header_checksum(&file.first_page);
    put_tag(descriptor);
    long error = check_limit(TRACE_HEADER_SIZE);
    if (!error) error = write_at(descriptor, file.whole_page, sizeof file.whole_page, 0);
    if (error) return error;
    room_count_image();
    long mapped = sys(mmap, place, TRACE_HEADER_SIZE, PROT_READ | PROT_WRITE,
                      MAP_SHARED | (place ? MAP_FIXED : 0), descriptor, 0);
    if (mapped < 0) { /* a header alone would read as a process that never allocated */
        uint64_t stopped = clock_ticks();
        uint32_t why = -mapped;
        write_at(descriptor, &stopped, sizeof stopped, offsetof(TraceHeader, stopped_ticks));
        write_at(descriptor, &why, sizeof why, offsetof(TraceHeader, stop_errno));
    }
    return mapped;
}

/* An empty file alone is that of a process which was killed as it began, and so did nothing. */
static void leave_evidence(void) {
    static char path[PATH_MAX];
    descriptor_close(&file.held);
    if (text_join(path, sizeof path, file.path, TRACE_FAILED_SUFFIX, NULL))
        sys(close, open_raw(path, O_WRONLY | O_CREAT));
}

static long create_and_map(void) {
    if (!text_join(file.path, sizeof file.path, config.folder, "/", file.name, NULL))
        return -ENAMETOOLONG;
    int refusal = room_for_file(TRACE_HEADER_SIZE);
    if (refusal) return -refusal;
    long descriptor = descriptor_replace(&file.held, file.path, O_RDWR | O_CREAT | O_EXCL);
    if (descriptor < 0) return descriptor;
    struct stat status = {0};
    if (sys(fstat, descriptor, &status) == 0 && ~status.st_mode & 0600) /* the program's umask */
        sys(fchmod, descriptor, status.st_mode | 0600);
    long mapped = begin_file(descriptor, NULL);
    if (mapped < 0) leave_evidence();
    return mapped;
}

bool file_create(uint64_t fork_ticks) {
    TraceHeader *parent = file.mapped;
    file.first_page.fork_ticks = fork_ticks;
    describe_image(&file.first_page);
    long mapped = create_and_map();
    if (parent && mapped < 0) FETCH_ADD(parent->untraced_forks, 1);
    if (parent) sys(munmap, parent, TRACE_HEADER_SIZE);
    file_header = file.mapped = mapped < 0 ? NULL : (TraceHeader *)mapped;
    if (file_header)
        file_calibrate();
    else
        warn_once("not recording, cannot write to the trace folder",
                  mapped == -ENOENT && file.folder_error ? file.folder_error : (int)-mapped);
    return file_header;
}

int file_adopt(int given, const char *path, const TraceHeader *identity, uint32_t flags) {
    file.first_page = *identity;
    describe_recording(&file.first_page, flags | TRACE_ATTACHED);
    identity_start(&file.first_page);
    text_join(file.path, sizeof file.path, path, NULL);
    long result = descriptor_adopt(&file.held, given);
    if (result >= 0) result = begin_file(result, file.mapped);
    if (result < 0) return descriptor_close(&file.held), (int)-result;
    file_header = file.mapped = (TraceHeader *)result;
    file_calibrate();
    return 0;
}

/* Hooks read the header without entering a recorder, so a private copy takes its place. */
void file_leave(void) {
    void *copy = file.mapped ? sys_memory(TRACE_HEADER_SIZE) : NULL;
    if (copy)
        sys(mremap, memcpy(copy, &file.first_page, sizeof file.first_page), TRACE_HEADER_SIZE,
            TRACE_HEADER_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, file.mapped);
    room_leave();
    descriptor_close(&file.held); /* last, as that tells seep that all is closed */
}

void file_let_go(void) {
    if (!LOAD(file_header->ended)) {
        STORE(file_header->ended_ticks, clock_ticks());
        STORE(file_header->ended, END_LET_GO);
    }
    file_leave();
}

void file_check(void) {
    struct stat status = {0};
    if (descriptor_is(&file.held, LOAD(file.held.number), &status) && !status.st_nlink)
        file_stop(ENOENT);
}

void file_copy_perf_map(void) {
    static char path[PATH_MAX];
    char pid[24];
    text_join(path, sizeof path, "/tmp/perf-", text_number(pid, file_header->pid), ".map", NULL);
    long source = open_raw(path, O_RDONLY | O_NONBLOCK);
    if (source < 0) return;
    struct stat status = {0};
    sys(fstat, source, &status);
    /* The wall clock may have been set back since the start. */
    uint64_t start_ns =
        clock_realtime_ns() - (clock_monotonic_ns() - file.first_page.start_steady_ns);
    if (start_ns > file_header->start_realtime_ns) start_ns = file_header->start_realtime_ns;
    bool ours = S_ISREG(status.st_mode) && status.st_uid == file_header->uid &&
                (uint64_t)status.st_mtime + 1 >= start_ns / SECOND_NS;
    if (ours && check_limit(status.st_size) == 0 &&
        text_join(path, sizeof path, file.path, TRACE_PERF_MAP_SUFFIX, NULL)) {
        long copy = open_raw(path, O_WRONLY | O_CREAT | O_TRUNC);
        static char part[1 << 14];
        for (long size, done = 0; done < status.st_size; done += size) {
            size_t left = status.st_size - done;
            size = sys(read, source, part, left < sizeof part ? left : sizeof part);
            if (size <= 0 || write_at(copy, part, size, done)) break;
        }
        sys(close, copy);
    }
    sys(close, source);
}

static bool is_locked(long descriptor, off_t byte) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return sys(fcntl, descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool file_is_watched(void) {
    static char path[PATH_MAX];
    if (is_locked(usable_descriptor(), LOCK_SNAPSHOTS)) return true;
    if (config.waits || !(config.watcher || config.holders)) return false;
    text_join(path, sizeof path, config.folder, "/" TRACE_LOCK_FILE, NULL);
    long lock = open_raw(path, O_RDONLY);
    bool is_held = is_locked(lock, 0);
    sys(close, lock);
    return is_held;
}

bool file_is_wanted(void) { return is_locked(usable_descriptor(), LOCK_ATTACHED); }
