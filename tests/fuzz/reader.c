/* A libFuzzer target: reads its input as a trace file, and writes the text and JSON reports on it.
 *
 * Mutations would rarely get past checksums and compression. So the header's checksum is mended,
 * the reader is built to skip the chunks', and an input with no header is taken as the plain notes
 * and events of a stream's chunks, and wrapped. An input may also start as a pack does, or be the
 * plain parts of a checkpoint and then a trace file, as plain_checkpoint.py writes them. */
#include "base/format.h"
#include "report/model/model.h"
#include "report/output/output.h"
#include "trace/checkpoint.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_CHUNKS = 8 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static uint32_t append_packed(GByteArray *body, const uint8_t *bytes, size_t size) {
    static ZSTD_CCtx *compressor;
    if (!compressor) compressor = ZSTD_createCCtx();
    g_autofree uint8_t *packed = g_malloc(ZSTD_compressBound(size));
    size_t length =
        ZSTD_compressCCtx(compressor, packed, ZSTD_compressBound(size), bytes, size, -5);
    g_byte_array_append(body, packed, length);
    return length;
}

/* Each chunk is its stream, the sizes of its notes and of its events, a byte each, and those. */
static void wrap(GByteArray *file, const uint8_t *bytes, size_t size) {
    TraceHeader header = {
        .magic = TRACE_MAGIC, .version = TRACE_VERSION, .pid = 1, .ns_per_tick = 100};
    memset(g_byte_array_set_size(file, TRACE_HEADER_SIZE)->data, 0, TRACE_HEADER_SIZE);
    memcpy(file->data, &header, sizeof header);
    uint32_t sequences[4] = {0};
    for (int chunks = 0; size >= 3 && chunks < MOST_CHUNKS; chunks++) {
        size_t notes = MIN(bytes[1], size - 3), events = MIN(bytes[2], size - 3 - notes);
        TraceBlock block = {.kind = BLOCK_CHUNK, .stream = *bytes % G_N_ELEMENTS(sequences)};
        g_autoptr(GByteArray) body = g_byte_array_new();
        block.sequence = sequences[block.stream]++;
        block.first_size = append_packed(body, bytes + 3, notes);
        block.second_size = append_packed(body, bytes + 3 + notes, events);
        block.checksum = trace_block_checksum(&block);
        g_byte_array_append(file, (uint8_t *)&block, sizeof block);
        g_byte_array_append(file, body->data, body->len);
        bytes += 3 + notes + events;
        size -= 3 + notes + events;
    }
}

static void write_reports(Trace *trace, const ReportOptions *options) {
    static FILE *nowhere;
    if (!nowhere) nowhere = fopen("/dev/null", "we");
    Analysis *analysis = analysis_run(trace, options);
    FOR_EACH (Process, process, analysis_report(analysis)->processes)
        analysis_name_sites(analysis, process, (SiteQuery){0});
    Report *report = analysis_finish(analysis);
    json_write_report(nowhere, report, 0, 0);
    Screen screen = screen_for(NULL);
    text_report(&screen, report, TEXT_DEFAULT_TOP);
    screen_flush(&screen, nowhere);
    report_free(report);
}

static bool starts_with(Cursor in, const char *magic) {
    return in.end - in.at >= 8 && memcmp(in.at, magic, 8) == 0;
}

static const char *folder(void) {
    static char *path;
    return path ?: (path = g_dir_make_tmp("seep-fuzz-XXXXXX", NULL));
}

/* With no bytes, it removes the file. */
static void put_file(const char *name, const void *bytes, size_t size) {
    const char *path = text("%s/%s", folder(), name);
    unlink(path);
    if (size)
        g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}

/* Takes the parts from `in`. The header is left for when the image's start is known. */
static GString *wrap_checkpoint(Cursor *in) {
    GString *out = g_string_set_size(g_string_new(NULL), sizeof(CheckpointHeader));
    CheckpointHeader header = {
        .magic = CHECKPOINT_MAGIC, .version = CHECKPOINT_VERSION, .ticks = 1};
    cursor_take(in, sizeof header.magic);
    for (int i = 0; i < CHECKPOINT_PARTS; i++) {
        Cursor part = cursor_bytes(in);
        header.parts[i] = part_append(out, part.at, part.end - part.at);
    }
    memcpy(out->str, &header, sizeof header);
    return out;
}

static void put_image(Cursor in) {
    g_autoptr(GString) checkpoint = starts_with(in, CHECKPOINT_MAGIC) ? wrap_checkpoint(&in) : NULL;
    g_autoptr(GByteArray) file = g_byte_array_new();
    if (starts_with(in, TRACE_MAGIC))
        g_byte_array_append(file, in.at, in.end - in.at);
    else
        wrap(file, in.at, in.end - in.at);
    TraceHeader *header = (TraceHeader *)file->data;
    if (file->len >= sizeof *header) header->checksum = trace_header_checksum(header);
    put_file("image.seep", file->data, file->len);
    if (!checkpoint || file->len < sizeof *header) return;
    CheckpointHeader *head = (CheckpointHeader *)checkpoint->str;
    head->image_start_ns = header->start_realtime_ns;
    head->checksum = checkpoint_checksum(head);
    put_file("image.seep-checkpoint", checkpoint->str, checkpoint->len);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    TEXT_SCOPE;
    Cursor in = cursor_over(bytes, size);
    if (starts_with(in, PACK_MAGIC))
        put_file("host.seep-pack", bytes, size);
    else
        put_image(in);

    /* Every other input asks about a part of the run, which may be folded. */
    ReportOptions options = {.all_sites = true, .charts_sites = true};
    if (size % 2) options.at = options.to = (Moment){MOMENT_SHARE, 0.5};
    const char *why;
    Trace *trace = trace_open(folder(), &why);
    if (trace && trace->duration <= 0) options = (ReportOptions){.all_sites = true};
    if (trace) write_reports(trace, &options);
    const char *names[] = {"image.seep", "image.seep-checkpoint", "host.seep-pack"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) put_file(names[i], NULL, 0);
    return 0;
}
