#include "trace/snapshots.h"

#include "base/codec.h"
#include "base/format.h"

#include <string.h>

#define SNAPSHOT_MAGIC "seephld\n"

enum { SNAPSHOT_VERSION = 3, MAX_COMPRESSION = 200 };
enum { RAN_ON = 1, AT_EXIT = 2, HAS_FRAGMENTS = 4, HAS_COPIES = 8, HAS_GAPS = 16 };
/* A node's second number: its kind lies between these flags and the last. */
enum {
    IS_CHAIN = 1,
    KIND_SHIFT = 1,
    KIND_MASK = 3,
    IS_STORAGE = 8,
    HAS_VIA = 16,
    BOUND_SHIFT = 5,
    BOUND_MASK = 3,
    HAS_COPIED = 128,
    FLAGS_END = 256
};

typedef struct {
    char magic[8];
    uint32_t version, size, checksum;
} SnapshotHeader;

void snapshot_clear(void *data) {
    Snapshot *snapshot = data;
    g_array_unref(snapshot->nodes);
    g_clear_pointer(&snapshot->fragments.pins, g_array_unref);
    g_clear_pointer(&snapshot->gaps, g_array_unref);
}

static void code_pins(Codec *codec, GArray **pins) {
    if (!*pins) *pins = ARRAY_OF(Pin);
    CODE_EACH (codec, Pin, pin, *pins)
        CODE_BELOW(codec, pin->site, TRACE_MAX_IDS), CODE(codec, pin->bytes);
}

static void code_fragments(Codec *codec, Fragments *fragments) {
    fragments->bytes = codec_rising(codec, fragments->bytes, 1, TRACE_MAX_SIZE);
    CODE_BELOW(codec, fragments->trim_bytes, fragments->bytes + 1);
    CODE_BELOW(codec, fragments->heap, FRAGMENTED_HEAPS);
    code_pins(codec, &fragments->pins);
}

static void code_copies(Codec *codec, Copies *copies) {
    CODE(codec, copies->bytes), CODE_BELOW(codec, copies->are_collectors, 2);
    CODE_TEXT(codec, copies->function), CODE_TEXT(codec, copies->file);
    CODE_BELOW(codec, copies->line, INT32_MAX), CODE_BELOW(codec, copies->is_python, 2);
}

static void code_parts(Codec *codec, Snapshot *snapshot, uint64_t how) {
    if (how & HAS_FRAGMENTS) code_fragments(codec, &snapshot->fragments);
    if (how & HAS_COPIES) code_copies(codec, &snapshot->copies);
    if (how & HAS_GAPS) code_pins(codec, &snapshot->gaps);
}

static void append_text(GString *out, const char *string) {
    append_number(out, strlen(string));
    g_string_append(out, string);
}

bool snapshots_append(const Image *image, const Snapshot *snapshot) {
    g_autoptr(GString) out = g_string_new(NULL);
    append_number(out, snapshot->ticks);
    append_number(out, snapshot->pause_ns);
    uint64_t how = (snapshot->ran_on ? RAN_ON : 0) | (snapshot->at_exit ? AT_EXIT : 0) |
                   (snapshot->fragments.bytes ? HAS_FRAGMENTS : 0) |
                   (snapshot->copies.bytes ? HAS_COPIES : 0) | (snapshot->gaps ? HAS_GAPS : 0);
    append_number(out, how);
    append_number(out, snapshot->unread);
    append_text(out, snapshot->failure);
    Snapshot parts = *snapshot;
    code_parts(&(Codec){out}, &parts, how);
    FOR_EACH_VALUE (HeldNode, node, snapshot->nodes) {
        append_number(out, node->holder);
        bool has_via = node->via && *node->via;
        append_number(out, node->kind << KIND_SHIFT | (node->chain ? IS_CHAIN : 0) |
                               (node->is_storage ? IS_STORAGE : 0) | (has_via ? HAS_VIA : 0) |
                               node->bound << BOUND_SHIFT | (node->copied ? HAS_COPIED : 0));
        append_number(out, node->kind == HELD_LOST ? node->loss : node->site);
        append_text(out, node->name);
        append_text(out, node->module ? node->module : "");
        append_number(out, node->bytes);
        append_number(out, node->blocks);
        append_number(out, node->place << 2 | node->is_thread_local << 1 | node->is_variable);
        if (has_via) append_text(out, node->via);
        if (node->copied) append_number(out, node->copied);
    }
    size_t capacity = ZSTD_compressBound(out->len);
    g_autofree uint8_t *packed = g_malloc(sizeof(SnapshotHeader) + capacity);
    uint8_t *body = packed + sizeof(SnapshotHeader);
    size_t size = ZSTD_compress(body, capacity, out->str, out->len, 1);
    SnapshotHeader header = {
        .version = SNAPSHOT_VERSION, .size = size, .checksum = trace_checksum(body, size)};
    memcpy(header.magic, SNAPSHOT_MAGIC, sizeof header.magic);
    memcpy(packed, &header, sizeof header);
    return image_append(image, MEMBER_HOLDERS, packed, size + sizeof header);
}

static bool read_snapshot(Cursor packed, uint32_t version, Snapshot *snapshot) {
    size_t packed_size = packed.end - packed.at,
           size = ZSTD_getFrameContentSize(packed.at, packed_size);
    if (size > packed_size * MAX_COMPRESSION) return false;
    g_autofree uint8_t *bytes = g_malloc(size);
    if (ZSTD_decompress(bytes, size, packed.at, packed_size) != size) return false;
    Cursor in = cursor_over(bytes, size);
    *snapshot = (Snapshot){.ticks = cursor_number(&in), .nodes = ARRAY_OF(HeldNode)};
    snapshot->pause_ns = cursor_number(&in);
    uint64_t how = version >= 3 ? cursor_number(&in) : 0;
    snapshot->ran_on = how & RAN_ON, snapshot->at_exit = how & AT_EXIT;
    snapshot->unread = version >= 3 ? cursor_number(&in) : 0;
    snapshot->failure = cursor_text(cursor_bytes(&in));
    Codec codec = {.in = in};
    code_parts(&codec, snapshot, how);
    for (in = codec.in; cursor_more(&in);) {
        guint index = snapshot->nodes->len;
        HeldNode node = {.holder = cursor_below(&in, index + 1)};
        uint64_t flags = cursor_below(&in, FLAGS_END);
        node.kind = flags >> KIND_SHIFT & KIND_MASK;
        node.chain = flags & IS_CHAIN, node.is_storage = flags & IS_STORAGE;
        node.bound = MIN(flags >> BOUND_SHIFT & BOUND_MASK, BOUND_REACHED);
        if (node.kind == HELD_LOST)
            node.loss = cursor_below(&in, LOSS_KINDS);
        else
            node.site = cursor_below(&in, TRACE_MAX_IDS);
        node.name = cursor_text(cursor_bytes(&in));
        node.module = cursor_text(cursor_bytes(&in));
        node.bytes = cursor_number(&in);
        node.blocks = cursor_number(&in);
        /* In version 1, only a root that is no variable has a name with spaces. */
        uint64_t place =
            version >= 2 ? cursor_number(&in) : *node.module || !strchr(node.name, ' ');
        node.place = place >> 2, node.is_thread_local = place & 2, node.is_variable = place & 1;
        node.via = flags & HAS_VIA ? cursor_text(cursor_bytes(&in)) : "";
        node.copied = flags & HAS_COPIED ? cursor_number(&in) : 0;
        in.overran |= node.kind > HELD_SITE || (node.kind == HELD_SITE) == (node.holder == index);
        g_array_append_val(snapshot->nodes, node);
    }
    if (in.overran) snapshot_clear(snapshot);
    return !in.overran;
}

static int by_time(const void *a, const void *b) {
    return COMPARE(((const Snapshot *)a)->ticks, ((const Snapshot *)b)->ticks);
}

GArray *snapshots_read(Image *image) {
    GArray *snapshots = ARRAY_OF(Snapshot);
    g_array_set_clear_func(snapshots, snapshot_clear);
    g_autoptr(GBytes) bytes = image_read_member(image, MEMBER_HOLDERS);
    for (Cursor in = cursor_over_bytes(bytes); cursor_more(&in);) {
        SnapshotHeader header = {0};
        Cursor head = cursor_take(&in, sizeof header);
        memcpy(&header, head.at, head.end - head.at);
        Cursor body = cursor_take(&in, header.size);
        Snapshot snapshot;
        if (in.overran || memcmp(header.magic, SNAPSHOT_MAGIC, sizeof header.magic) != 0 ||
            !header.version || header.version > SNAPSHOT_VERSION ||
            header.checksum != trace_checksum(body.at, header.size) ||
            !read_snapshot(body, header.version, &snapshot)) {
            if (!image->running)
                image_damaged(image, "a holders snapshot is cut, damaged or from a newer seep");
            break;
        }
        g_array_append_val(snapshots, snapshot);
    }
    g_array_sort(snapshots, by_time); /* a clone may wait, and be read after a later one */
    return snapshots;
}
