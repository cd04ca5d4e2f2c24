/* A libFuzzer target: reads its input as a trace file, and writes the text and JSON reports on it.
 *
 * Mutations would rarely get past checksums and compression. So the header's checksum is mended,
 * the reader is built to skip the chunks', and an input with no header is taken as the plain notes
 * and events of a stream's chunks, and wrapped. */
#include "base/format.h"
#include "model/model.h"
#include "output/output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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

static void write_reports(Trace *trace) {
    static FILE *nowhere;
    if (!nowhere) nowhere = fopen("/dev/null", "we");
    Analysis *analysis = analysis_run(trace, &(ReportOptions){.all_sites = true});
    FOR_EACH (Process, process, analysis_report(analysis)->processes)
        analysis_name_sites(analysis, process, (SiteQuery){0});
    Report *report = analysis_finish(analysis);
    json_write_report(nowhere, report, 0, 0);
    Screen screen = screen_for(NULL);
    text_report(&screen, report, TEXT_DEFAULT_TOP);
    screen_flush(&screen, nowhere);
    report_free(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    TEXT_SCOPE;
    g_autoptr(GByteArray) file = g_byte_array_new();
    if (size >= 8 && memcmp(bytes, TRACE_MAGIC, 8) == 0)
        g_byte_array_append(file, bytes, size);
    else
        wrap(file, bytes, size);
    TraceHeader *header = (TraceHeader *)file->data;
    if (file->len >= sizeof *header) header->checksum = trace_header_checksum(header);

    int descriptor = memfd_create("trace", MFD_CLOEXEC);
    if (write(descriptor, file->data, file->len) != file->len) abort();
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", descriptor);
    const char *why;
    Trace *trace = trace_open(path, &why);
    if (trace) write_reports(trace);
    close(descriptor);
    return 0;
}
