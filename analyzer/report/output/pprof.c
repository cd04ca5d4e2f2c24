/* pprof's profile.proto, gzipped, with the sample types of a Go heap profile. */
#include "base/cursor.h"
#include "base/format.h"
#include "report/output/export.h"

#define ZLIB_CONST
#include <zlib.h>

/* Field numbers, by message. */
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING_TABLE };
enum { TIME_NANOS = 9, PERIOD_TYPE = 11, PERIOD, COMMENT };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { ID = 1 };
enum { MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINES = 10 };
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 2, FUNCTION_SYMBOL, FUNCTION_FILE };

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };

/* Each table maps to the number that the profile knows an entry by. An entry is written when it
 * is first used, since the fields of a message may come in any order. */
typedef struct {
    GString *out;
    GHashTable *strings, *mappings, *locations, *functions;
} Profile;

static void put_number(GString *out, int field, uint64_t value) {
    append_number(out, field << 3 | WIRE_NUMBER);
    append_number(out, value);
}

/* Frees `body`. */
static void put_bytes(GString *out, int field, GString *body) {
    append_number(out, field << 3 | WIRE_BYTES);
    append_number(out, body->len);
    g_string_append_len(out, body->str, (gssize)body->len);
    g_string_free(body, true);
}

/* Numbers the keys from 1. Returns whether this one is new. */
static bool enter(GHashTable *table, const void *key, guint *id) {
    if ((*id = GPOINTER_TO_UINT(g_hash_table_lookup(table, key)))) return false;
    *id = g_hash_table_size(table) + 1;
    return g_hash_table_insert(table, (void *)key, GUINT_TO_POINTER(*id));
}

static void put_text(Profile *profile, GString *message, int field, const char *raw) {
    if (!raw || !*raw) return;
    const char *safe = g_intern_string(printable(raw));
    guint id;
    if (enter(profile->strings, safe, &id))
        put_bytes(profile->out, STRING_TABLE, g_string_new(safe));
    put_number(message, field, id);
}

static GString *message_with_id(guint id) {
    GString *message = g_string_new(NULL);
    put_number(message, ID, id);
    return message;
}

static GString *text_pair(Profile *profile, int first_field, const char *first, int second_field,
                          const char *second) {
    GString *message = g_string_new(NULL);
    put_text(profile, message, first_field, first);
    put_text(profile, message, second_field, second);
    return message;
}

static guint mapping_id(Profile *profile, const char *module) {
    guint id;
    if (!enter(profile->mappings, g_intern_string(module), &id)) return id;
    GString *mapping = message_with_id(id);
    put_number(mapping, MAPPING_LIMIT, INT64_MAX);
    put_text(profile, mapping, MAPPING_FILE, module);
    /* Or pprof would look for the file, to name the frames itself. */
    for (int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        put_number(mapping, field, true);
    put_bytes(profile->out, MAPPING, mapping);
    return id;
}

static guint function_id(Profile *profile, const Frame *frame) {
    const Frame *key = frame_intern((Frame){.function = g_intern_string(frame_name(frame)),
                                            .symbol = frame->symbol,
                                            .file = frame->file});
    guint id;
    if (!enter(profile->functions, key, &id)) return id;
    GString *function = message_with_id(id);
    put_text(profile, function, FUNCTION_NAME, key->function);
    /* pprof rewrites a name that equals its symbol, which would empty Python's "<module>". */
    if (g_strcmp0(key->symbol, key->function) != 0)
        put_text(profile, function, FUNCTION_SYMBOL, key->symbol);
    put_text(profile, function, FUNCTION_FILE, key->file);
    put_bytes(profile->out, FUNCTION, function);
    return id;
}

static guint location_id(Profile *profile, const Frame *frame) {
    guint id;
    if (!enter(profile->locations, frame, &id)) return id;
    GString *location = message_with_id(id), *line = g_string_new(NULL);
    if (frame->module) put_number(location, LOCATION_MAPPING, mapping_id(profile, frame->module));
    put_number(location, LOCATION_ADDRESS, frame->offset);
    put_number(line, LINE_FUNCTION, function_id(profile, frame));
    put_number(line, LINE_NUMBER, frame->line);
    put_bytes(location, LOCATION_LINE, line);
    put_bytes(profile->out, LOCATION, location);
    return id;
}

static void put_type(Profile *profile, int field, const char *name, const char *unit) {
    put_bytes(profile->out, field, text_pair(profile, TYPE_NAME, name, TYPE_UNIT, unit));
}

static void put_label(Profile *profile, GString *sample, const char *key, const char *value) {
    put_bytes(sample, SAMPLE_LABEL, text_pair(profile, LABEL_KEY, key, LABEL_TEXT, value));
}

static void put_sample(Profile *profile, const Process *process, const Site *site, bool handles) {
    TEXT_SCOPE;
    GString *sample = g_string_new(NULL);
    for (int i = 0; i < site->stack->depth; i++)
        put_number(sample, SAMPLE_LOCATION, location_id(profile, site->stack->frames[i]));
    if (!site->stack->depth) {
        const Frame *none = frame_intern((Frame){.function = "(no stack)"});
        put_number(sample, SAMPLE_LOCATION, location_id(profile, none));
    }
    put_number(sample, SAMPLE_VALUE, site->allocations);
    if (!handles) put_number(sample, SAMPLE_VALUE, site->allocated_bytes);
    put_number(sample, SAMPLE_VALUE, site->live_blocks);
    if (!handles) put_number(sample, SAMPLE_VALUE, site->live_bytes);
    put_label(profile, sample, "pid", text("%d", process->name.pid));
    put_label(profile, sample, "verdict",
              site->suppressed ? "suppressed" : verdict_name(site->verdict));
    if (site->device >= 0) put_label(profile, sample, "device", text("%d", site->device));
    put_bytes(profile->out, SAMPLE, sample);
}

static void put_header(Profile *profile, const Export *export) {
    const Report *report = export->report;
    put_bytes(profile->out, STRING_TABLE, g_string_new(""));
    put_type(profile, SAMPLE_TYPE, "alloc_objects", "count");
    if (!export->handles) put_type(profile, SAMPLE_TYPE, "alloc_space", "bytes");
    put_type(profile, SAMPLE_TYPE, "inuse_objects", "count");
    if (!export->handles) put_type(profile, SAMPLE_TYPE, "inuse_space", "bytes");
    put_type(profile, PERIOD_TYPE, "space", "bytes");
    put_number(profile->out, PERIOD, MAX(1, report->main->sample_interval));
    put_number(profile->out, TIME_NANOS, report->origin_ns);
    put_text(profile, profile->out, COMMENT, text("seep: %s", export->domain));
    FOR_EACH_VALUE (Warning, warning, report->warnings)
        if (warning->incomplete) put_text(profile, profile->out, COMMENT, warning->text);
    /* pprof takes the first mapping for the program. */
    mapping_id(profile, report->main->arguments[0] ?: "?");
}

static void put_gzipped(GString *out, const GString *bytes) {
    enum { GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = (const Bytef *)bytes->str, .avail_in = bytes->len};
    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    g_string_set_size(out, deflateBound(&stream, bytes->len));
    stream.next_out = (Bytef *)out->str;
    stream.avail_out = out->len;
    if (deflate(&stream, Z_FINISH) != Z_STREAM_END || stream.total_in != bytes->len)
        fail("cannot compress the profile");
    g_string_set_size(out, stream.total_out);
    deflateEnd(&stream);
}

void pprof_write(GString *out, const Export *export) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GHashTable) strings = g_hash_table_new(NULL, NULL),
                          mappings = g_hash_table_new(NULL, NULL),
                          locations = g_hash_table_new(NULL, NULL),
                          functions = g_hash_table_new(NULL, NULL);
    Profile profile = {bytes, strings, mappings, locations, functions};
    put_header(&profile, export);
    FOR_EACH (Process, process, export->processes)
        FOR_EACH (Site, site, process->sites) put_sample(&profile, process, site, export->handles);
    put_gzipped(out, bytes);
}
