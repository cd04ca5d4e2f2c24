#include "trace/parts.h"

#include "trace_format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* zstd cannot shrink anything further than this. */
enum { LEVEL = 3, MOST_COMPRESSION = 40000 };

FilePart part_append(GString *out, const void *bytes, size_t size) {
    if (!size) return (FilePart){0};
    size_t start = out->len, capacity = ZSTD_compressBound(size);
    g_string_set_size(out, start + capacity);
    size_t packed = ZSTD_compress(out->str + start, capacity, bytes, size, LEVEL);
    if (ZSTD_isError(packed)) fail("cannot compress: %s", ZSTD_getErrorName(packed));
    g_string_truncate(out, start + packed);
    return (FilePart){packed, trace_checksum(out->str + start, packed)};
}

GBytes *part_read(int file, uint64_t offset, FilePart part) {
    if (!part.size) return g_bytes_new(NULL, 0);
    struct stat status;
    if (fstat(file, &status) != 0 || part.size > (uint64_t)status.st_size) return NULL;
    g_autofree uint8_t *packed = g_malloc(part.size);
    if (pread(file, packed, part.size, (off_t)offset) != (ssize_t)part.size ||
        !checksums_agree(part.checksum, trace_checksum(packed, part.size)))
        return NULL;
    size_t size = ZSTD_getFrameContentSize(packed, part.size);
    g_autofree uint8_t *bytes = size <= part.size * MOST_COMPRESSION ? g_try_malloc(size) : NULL;
    if (!bytes || ZSTD_decompress(bytes, size, packed, part.size) != size) return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

int open_own(const char *path, int flags) {
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, TRACE_FILE_MODE);
}

int open_private(const char *path, int flags) { return open_own(path, flags | O_CREAT); }

bool write_into(const char *path, const void *bytes, size_t size, uint64_t offset) {
    int file = open_own(path, O_WRONLY);
    if (file < 0) return false;
    bool is_written = write_at(file, bytes, size, offset);
    return close(file) == 0 && is_written;
}

void *map_shared(int file, size_t size) {
    void *start = lseek(file, 0, SEEK_END) >= (off_t)size
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                      : MAP_FAILED;
    return start == MAP_FAILED ? NULL : start;
}

bool write_at(int file, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(file, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (written <= 0) return false;
        done += written;
    }
    return true;
}

bool write_durably(const char *path, const GString *bytes) {
    int file = open_private(path, O_WRONLY | O_TRUNC);
    if (file < 0) return false;
    bool is_written = write_at(file, bytes->str, bytes->len, 0) && fdatasync(file) == 0;
    int error = errno;
    close(file);
    if (!is_written) unlink(path);
    errno = error;
    return is_written;
}
