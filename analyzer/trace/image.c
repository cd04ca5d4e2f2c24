#include "trace/image.h"

#include "base/format.h"
#include "secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void image_damaged(Image *image, const char *what) {
    if (!image->damage) image->damage = what;
}

void image_warn(Image *image, const char *sentence) {
    sentence = g_intern_string(sentence);
    if (!g_ptr_array_find(image->warnings, sentence, NULL))
        g_ptr_array_add(image->warnings, (char *)sentence);
}

Writer image_writer(int file) {
    struct flock lock = {.l_type = F_RDLCK, .l_len = 1};
    if (fcntl(file, F_OFD_GETLK, &lock) != 0) return WRITER_UNKNOWN;
    return lock.l_type == F_UNLCK ? WRITER_GONE : WRITER_RUNNING;
}

double image_age(const Image *image) {
    return (double)instant_ns_between(instant_of_start(&image->header), instant_now()) * 1e-9;
}

bool image_shares_pids(const Image *image) {
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    return image->header.pid_namespace == namespace.st_ino;
}

static bool is_archive(const char magic[static 8]) {
    static const char *const starts[] = {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zXZ", "PK\3\4",
                                         "BZh"};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (memcmp(magic, starts[i], strlen(starts[i])) == 0) return true;
    return false;
}

static const char *header_fault(const TraceHeader *header, ssize_t size) {
    if (size == 0) return "is empty: its process could not write, or has only just started";
    if (is_archive(header->magic)) return "is a compressed file: unpack it first";
    if (size < 8 || memcmp(header->magic, TRACE_MAGIC, sizeof header->magic) != 0)
        return "is not a seep trace";
    if (size >= 12 && header->version > TRACE_VERSION)
        return text("has trace format %u, newer than this seep's %d: upgrade seep", header->version,
                    TRACE_VERSION);
    if (size < (ssize_t)sizeof *header) return "is cut off inside its header";
    if (!header->version || header->checksum != trace_header_checksum(header) ||
        header->command_size > sizeof header->command)
        return "has a damaged header";
    return NULL;
}

static void upgrade_header(TraceHeader *header) {
    if (header->version >= 3) return;
    memset(&header->start_steady_ns, 0, sizeof *header - offsetof(TraceHeader, start_steady_ns));
    g_autofree char *command = g_memdup2(header->command, sizeof header->command);
    memset(header->command, 0, sizeof header->command);
    header->command_size = secrets_copy_command(header->command, sizeof header->command, command,
                                                header->command_size);
    header->checksum = trace_header_checksum(header); /* a compactor may write it again */
}

/* No checksum covers the fields that change. */
static void check_changing_fields(Image *image) {
    TraceHeader *header = &image->header;
    if (!(header->ns_per_tick > 0.01 && header->ns_per_tick < 1000) || header->ended > END_LET_GO ||
        header->end_code > UINT8_MAX) {
        image_damaged(image, "its header is damaged");
        header->ns_per_tick = 1;
        header->ended = END_UNKNOWN;
    }
    header->command[sizeof header->command - 1] = 0;
    header->host[sizeof header->host - 1] = header->forked_from[sizeof header->forked_from - 1] = 0;
    upgrade_header(header);
}

static int open_for_reading(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int image_open_member(const Image *image, Member member) {
    if (image->packed) return pack_open_member(image->packed, member);
    g_autofree char *path = g_strconcat(image->path, member_suffixes[member], NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open_for_reading(path)
                                                     : (errno = ENOENT, -1);
}

GBytes *image_read_member(Image *image, Member member) {
    int file = image_open_member(image, member);
    if (file < 0 && errno != ENOENT) image_damaged(image, "one of its files cannot be read");
    if (file < 0) return NULL;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file, false, NULL);
    close(file);
    return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
}

bool image_append(const Image *image, Member member, const void *bytes, size_t size) {
    int file =
        open_private(text("%s%s", image->path, member_suffixes[member]), O_WRONLY | O_APPEND);
    if (file < 0) return false;
    bool is_written = write(file, bytes, size) == (ssize_t)size;
    uint64_t end = lseek(file, 0, SEEK_CUR);
    close(file);
    if (is_written && image->header.version >= 3)
        write_into(image->path, &end, sizeof end,
                   member == MEMBER_SAMPLES ? offsetof(TraceHeader, samples_size)
                                            : offsetof(TraceHeader, holders_size));
    return is_written;
}

/* A pack has checksums for what it holds. */
static bool is_smaller(const Image *image, Member member, uint64_t size) {
    if (image->packed) return size && !image->packed->head.members[member].size;
    g_autofree char *path = g_strconcat(image->path, member_suffixes[member], NULL);
    struct stat status = {0};
    return size && (stat(path, &status) != 0 || (uint64_t)status.st_size < size);
}

void image_check_members(Image *image) {
    if (is_smaller(image, MEMBER_SAMPLES, image->header.samples_size))
        image_damaged(image, "its samples file is missing or cut short");
    if (is_smaller(image, MEMBER_HOLDERS, image->header.holders_size))
        image_damaged(image, "its file of snapshots is missing or cut short");
}

/* 0 if it is gone. */
static uint64_t inode_now(const Image *image) {
    struct stat status = {0};
    stat(image->packed ? image->packed->pack : image->path, &status);
    return status.st_ino;
}

/* Closes `file`. */
static Image *image_from(int file, const char *path, const PackEntry *entry, const char **why) {
    TraceHeader header = {0};
    ssize_t size = file < 0 ? -1 : pread(file, &header, sizeof header, 0);
    *why = size < 0 ? text("cannot be read: %s", g_strerror(errno)) : header_fault(&header, size);
    if (file >= 0) close(file);
    if (*why) return NULL;

    Image *image = g_new(Image, 1);
    *image = (Image){
        .path = g_strdup(path),
        .packed = g_memdup2(entry, sizeof *entry),
        .header = header,
        .file = -1,
        .dropped = ARRAY_OF(Extent),
        .streams = g_ptr_array_new(),
        .holes = ARRAY_OF(Extent),
        .resident = ARRAY_OF(ResidentSample),
        .labels = ARRAY_OF(Label),
        .children = ARRAY_OF(Child),
        .site_births = ARRAY_OF(double),
        .warnings = g_ptr_array_new(),
        .gaps = g_ptr_array_new(),
        .observations = ARRAY_OF(Observation),
        .page_samples = ARRAY_OF(PageSample),
        .areas = ARRAY_OF(AreaSample),
        .functions = g_ptr_array_new_with_free_func(g_free),
    };
    check_changing_fields(image);
    image->inode = inode_now(image);
    return image;
}

Image *image_open(const char *path, const char **why) {
    return image_from(open_for_reading(path), path, NULL, why);
}

Image *image_open_packed(const PackEntry *entry, const char **why) {
    g_autofree char *folder = g_path_get_dirname(entry->pack);
    g_autofree char *path = g_build_filename(folder, entry->head.name, NULL);
    return image_from(pack_open_member(entry, MEMBER_TRACE), path, entry, why);
}

bool image_read_header(Image *image) {
    TraceHeader header;
    if (pread(image->file, &header, sizeof header, 0) != sizeof header ||
        header_fault(&header, sizeof header)) {
        image_damaged(image, "it can no longer be read");
        return false;
    }
    image->header = header;
    check_changing_fields(image);
    return true;
}

bool image_has_moved(const Image *image) { return inode_now(image) != image->inode; }

void image_drop_definitions(Image *image) {
    sparse_clear(&image->definitions);
    sparse_clear(&image->modules);
    sparse_clear(&image->first_calls);
    sparse_clear(&image->thread_pointers);
    g_ptr_array_set_size(image->functions, 0);
    g_clear_pointer(&image->domains, g_free);
    FOR_EACH (Stream, stream, image->streams)
        if (stream) stream->notes_read[NOTES_DEFINITIONS] = stream->notes_compacted;
}

void image_rest(Image *image) {
    FOR_EACH (Stream, stream, image->streams) {
        if (!stream) continue;
        g_clear_pointer(&stream->ring_records, g_free);
        g_clear_pointer(&stream->ring_notes, g_free);
        stream->ring_count = stream->ring_notes_size = 0;
    }
    g_clear_pointer(&image->decompressor, ZSTD_freeDCtx);
    if (image->file >= 0) close(image->file);
    image->file = -1;
}

void image_free(Image *image) {
    image_rest(image);
    image_drop_definitions(image);
    FOR_EACH (Stream, stream, image->streams) {
        if (!stream) continue;
        g_array_unref(stream->chunks);
        g_array_unref(stream->marks);
        g_free(stream);
    }
    GArray *arrays[] = {image->holes,        image->resident,    image->labels,
                        image->children,     image->site_births, image->observations,
                        image->page_samples, image->areas,       image->dropped};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++) g_array_unref(arrays[i]);
    g_ptr_array_unref(image->streams);
    g_ptr_array_unref(image->warnings);
    g_ptr_array_unref(image->gaps);
    g_ptr_array_unref(image->functions);
    g_free(image->packed);
    g_free(image->path);
    g_free(image);
}

uint64_t image_lost_events(const Image *image) {
    uint64_t lost = image->header.lost_events;
    FOR_EACH (Stream, stream, image->streams) lost += stream ? stream->lost_events : 0;
    return lost;
}

uint64_t image_ticks(const Image *image, double seconds) {
    double ticks = round((seconds - image->start) * 1e9 / image->header.ns_per_tick);
    return ticks <= 0 ? 0 : ticks < 0x1p63 ? (uint64_t)ticks : UINT64_MAX;
}

const ModuleNote *image_module(const Image *image, unsigned number) {
    const ModuleNote *module = sparse_find(&image->modules, sizeof *module, number);
    return module && module->path ? module : NULL;
}

unsigned image_module_flags(const Image *image) {
    unsigned flags = 0;
    for (unsigned number = 0; number < image->modules.page_count * SPARSE_PAGE; number++)
        if (image_module(image, number)) flags |= image_module(image, number)->flags;
    return flags;
}

/* The kernel names a library by its file, and the loader by a link with a shorter name. */
const ModuleNote *image_module_at(const Image *image, const char *path) {
    const ModuleNote *found = NULL;
    for (unsigned number = 0; number < image->modules.page_count * SPARSE_PAGE; number++) {
        const ModuleNote *note = image_module(image, number);
        const char *name = note ? base_name(note->path) : "";
        if (note && (g_str_equal(note->path, path) ||
                     (!found && strstr(name, ".so") && g_str_has_prefix(base_name(path), name))))
            found = note;
    }
    return found;
}
