#include "trace/pack.h"

#include "trace_format.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const char *const member_suffixes[MEMBERS] = {"", TRACE_CHECKPOINT_SUFFIX, TRACE_SAMPLES_SUFFIX,
                                              TRACE_HOLDERS_SUFFIX};

static uint32_t header_checksum(const PackHeader *header) {
    return trace_checksum(&header->end, sizeof *header - offsetof(PackHeader, end));
}

static uint32_t head_checksum(const PackHead *head) {
    return trace_checksum(&head->makes_marks, sizeof *head - offsetof(PackHead, makes_marks));
}

static uint64_t member_offset(const PackEntry *entry, Member member) {
    uint64_t offset = entry->offset + sizeof entry->head;
    for (Member earlier = 0; earlier < member; earlier++)
        offset += MIN(entry->head.members[earlier].size, TRACE_MAX_SIZE);
    return offset;
}

uint64_t pack_entry_size(const PackEntry *entry) {
    return member_offset(entry, MEMBERS) - entry->offset;
}

static const char *read_entries(int file, const char *path, Pack *pack) {
    PackHeader header;
    ssize_t size = pread(file, &header, sizeof header, 0);
    if (size == 0) return "is empty, so some ended processes are missing";
    if (size != sizeof header || memcmp(header.magic, PACK_MAGIC, sizeof header.magic) != 0)
        return "is not a pack of traces";
    if (header.version > PACK_VERSION) return "is from a newer seep: upgrade seep";
    if (!checksums_agree(header.checksum, header_checksum(&header))) return "has a damaged header";
    pack->header = header;
    for (PackEntry entry = {path, sizeof header}; entry.offset < header.end;
         entry.offset += pack_entry_size(&entry)) {
        PackHead *head = &entry.head;
        if (pread(file, head, sizeof *head, (off_t)entry.offset) != sizeof *head ||
            !checksums_agree(head->checksum, head_checksum(head)) ||
            !memchr(head->name, 0, sizeof head->name) || strchr(head->name, '/'))
            return "is damaged or cut short, so some ended processes are missing";
        g_array_append_val(pack->entries, entry);
    }
    return NULL;
}

Pack pack_read(const char *path) {
    Pack pack = {.entries = ARRAY_OF(PackEntry)};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return pack.fault = errno == ENOENT ? NULL : "cannot be read", pack;
    pack.fault = read_entries(file, g_intern_string(path), &pack);
    close(file);
    return pack;
}

void pack_clear(Pack *pack) { g_array_unref(pack->entries); }

int pack_open_member(const PackEntry *entry, Member member) {
    if (!entry->head.members[member].size) return errno = ENOENT, -1;
    int pack = open(entry->pack, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (pack < 0) return errno = EBADMSG, -1;
    g_autoptr(GBytes) bytes =
        part_read(pack, member_offset(entry, member), entry->head.members[member]);
    close(pack);
    if (!bytes) return errno = EBADMSG, -1;
    int file = memfd_create("seep-pack", MFD_CLOEXEC);
    if (write_at(file, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0)) return file;
    if (file >= 0) close(file);
    return -1;
}

void pack_put_entry(GString *entries, PackHead head, GBytes *const members[MEMBERS]) {
    size_t start = entries->len;
    g_string_set_size(entries, start + sizeof head);
    for (Member i = 0; i < MEMBERS; i++)
        head.members[i] = members[i] ? part_append(entries, g_bytes_get_data(members[i], NULL),
                                                   g_bytes_get_size(members[i]))
                                     : (FilePart){0};
    head.checksum = head_checksum(&head);
    memcpy(entries->str + start, &head, sizeof head);
}

static bool write_header(int file, uint64_t end, Removed removed) {
    PackHeader header = {.version = PACK_VERSION, .end = end, .removed = removed};
    memcpy(header.magic, PACK_MAGIC, sizeof header.magic);
    header.checksum = header_checksum(&header);
    return write_at(file, &header, sizeof header, 0) && fdatasync(file) == 0;
}

bool pack_append(const char *path, PackHeader header, const GString *entries) {
    int file = open_own(path, O_WRONLY);
    if (file < 0) return false;
    uint64_t start = header.end;
    bool is_written = write_at(file, entries->str, entries->len, start) && fdatasync(file) == 0 &&
                      write_header(file, start + entries->len, header.removed);
    close(file);
    return is_written;
}

static bool copy_entry(const PackEntry *entry, int to, uint64_t offset) {
    size_t size = pack_entry_size(entry);
    g_autofree char *bytes = g_try_malloc(size);
    int from = open(entry->pack, O_RDONLY | O_CLOEXEC);
    bool is_read = bytes && pread(from, bytes, size, (off_t)entry->offset) == (ssize_t)size;
    if (from >= 0) close(from);
    return is_read && write_at(to, bytes, size, offset);
}

bool pack_write(const char *path, const GArray *entries, Removed removed) {
    int file = open_private(path, O_WRONLY | O_TRUNC);
    if (file < 0) return false;
    bool is_written = true;
    uint64_t end = sizeof(PackHeader);
    FOR_EACH_VALUE (PackEntry, entry, entries) {
        is_written = is_written && copy_entry(entry, file, end);
        end += pack_entry_size(entry);
    }
    is_written = is_written && write_header(file, end, removed);
    close(file);
    if (!is_written) unlink(path);
    return is_written;
}
