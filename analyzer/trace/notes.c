#include "trace/notes.h"

#include "base/cursor.h"
#include "domains.h"
#include "trace/blocks.h"
#include "trace/checkpoint_file.h"

#include <string.h>

enum { MAX_MARKS = 1 << 17, MAX_LABELS = 1000 };

typedef struct {
    Image *image;
    Stream *stream;
    NotesPass pass; /* each reads past the others' notes */
    GString *copies;
    Cursor in;
} Reader;

static uint32_t read_id(Reader *reader) { return cursor_below(&reader->in, TRACE_MAX_IDS); }

static uint32_t read_earlier_id(Reader *reader, uint32_t from) {
    uint32_t back = cursor_below(&reader->in, from + 1);
    return back ? from - back : 0;
}

static uint64_t read_ticks(Reader *reader) {
    uint64_t ticks = cursor_below(&reader->in, TRACE_MAX_TICKS);
    image_saw_call(reader->image, ticks);
    return ticks;
}

static bool defining(const Reader *reader) {
    return reader->pass == NOTES_DEFINITIONS && !reader->in.overran;
}
static bool timing(const Reader *reader) {
    return reader->pass == NOTES_TIMING && !reader->in.overran;
}

static void define(Reader *reader, uint32_t id, Definition definition) {
    if (id)
        *(Definition *)sparse_slot(&reader->image->definitions, sizeof definition, id) = definition;
}

/* Version 1 does not say which files are in a conda environment. But an interpreter that runs as
 * PREFIX/bin/python has its libraries under PREFIX/lib. */
static bool is_beside_interpreter(const Image *image, const char *path) {
    const char *command = image->header.command,
               *name = strstr(command, "/bin/python") ?: strstr(command, "/bin/julia");
    return strstr(path, "/envs/") || (name && strncmp(path, command, name - command + 1) == 0 &&
                                      (g_str_has_prefix(path + (name - command), "/lib/") ||
                                       g_str_has_prefix(path + (name - command), "/bin/")));
}

/* The name says nothing that the process wrote, as that could lead out of the folder. */
static const char *path_for(const Image *image, const ModuleNote *module, const char *suffix) {
    g_autofree char *folder = g_path_get_dirname(image->path),
                    *identity =
                        g_strdup_printf("%s %s %lu", module->path, module->build_id, module->mtime),
                    *path = g_strdup_printf("%s/%016lx%s", folder,
                                            XXH3_64bits(identity, strlen(identity)), suffix);
    return g_intern_string(path);
}

static void read_module(Reader *reader) {
    uint32_t number = cursor_below(&reader->in, TRACE_MAX_MODULES);
    ModuleNote module = {.bias = cursor_number(&reader->in)};
    module.flags = cursor_number(&reader->in);
    module.size = cursor_number(&reader->in);
    module.mtime = cursor_number(&reader->in);
    Cursor build_id = cursor_bytes(&reader->in), path = cursor_bytes(&reader->in);
    if (!defining(reader)) return;
    g_autoptr(GString) hex = g_string_new(NULL);
    while (cursor_more(&build_id)) g_string_append_printf(hex, "%02x", *build_id.at++);
    g_autofree char *raw_path = g_strndup((char *)path.at, path.end - path.at);
    module.build_id = g_intern_string(hex->str);
    module.path = g_intern_string(raw_path);
    if (reader->image->header.flags & TRACE_ATTACHED)
        module.copy = path_for(reader->image, &module, TRACE_MODULE_SUFFIX);
    module.names = path_for(reader->image, &module, TRACE_NAMES_SUFFIX);
    if (reader->image->header.version == 1 && is_beside_interpreter(reader->image, module.path))
        module.flags |= MODULE_INSTALLED;
    *(ModuleNote *)sparse_slot(&reader->image->modules, sizeof module, number) = module;
}

static void read_frames(Reader *reader) {
    uint32_t id = read_id(reader), caller = read_earlier_id(reader, id);
    Cursor words =
        cursor_take(&reader->in, cursor_below(&reader->in, TRACE_MAX_DEPTH + 2) * sizeof(uint64_t));
    for (; defining(reader) && cursor_more(&words); caller = id++) {
        Definition frame = {.link = caller, .kind = NOTE_FRAMES};
        memcpy(&frame.word, cursor_take(&words, sizeof frame.word).at, sizeof frame.word);
        define(reader, id, frame);
    }
}

/* CPython keeps a string as code points of one, two or four bytes. */
static const char *python_text(Cursor characters, uint64_t width) {
    if (!width) return cursor_text(characters);
    g_autoptr(GString) utf8 = g_string_new(NULL);
    while (characters.end - characters.at >= (ptrdiff_t)width) {
        gunichar character = 0;
        memcpy(&character, cursor_take(&characters, width).at, width);
        g_string_append_unichar(utf8, g_unichar_validate(character) ? character : 0xfffd);
    }
    return intern_text(utf8->str, (gssize)utf8->len);
}

static void read_function(Reader *reader) {
    uint32_t id = read_id(reader);
    const char *texts[2];
    for (int i = 0; i < 2; i++) {
        uint64_t width = cursor_below(&reader->in, 5);
        Cursor characters = cursor_bytes(&reader->in);
        texts[i] = defining(reader) ? python_text(characters, width) : NULL;
    }
    if (!defining(reader)) return;
    const char **kept = g_memdup2(texts, sizeof texts);
    g_ptr_array_add(reader->image->functions, kept);
    define(reader, id, (Definition){.name_and_file = kept, .kind = NOTE_FUNCTION});
}

static void read_site(Reader *reader) {
    uint32_t id = read_id(reader);
    uint64_t ticks = cursor_below(&reader->in, UINT64_C(1) << 44) << TRACE_BIRTH_SHIFT;
    Definition site = {.link = cursor_number(&reader->in), .kind = NOTE_SITE};
    site.native = read_earlier_id(reader, id);
    site.python = read_id(reader);
    Cursor name = cursor_bytes(&reader->in);
    if (timing(reader)) APPEND(double, reader->image->site_births, (double)ticks);
    if (!defining(reader)) return;
    const char **domain = &reader->image->domains[site_domain(&site)];
    if (!*domain) *domain = cursor_text(name);
    define(reader, id, site);
    *(float *)sparse_slot(&reader->image->first_calls, sizeof(float), id) = (float)ticks;
}

void notes_halve_marks(Stream *stream) {
    guint kept = stream->marks->len / 2;
    for (guint i = 0; i < kept; i++)
        AT(uint64_t, stream->marks, i) = AT(uint64_t, stream->marks, 2 * i + 1);
    g_array_set_size(stream->marks, kept);
    stream->mark_stride *= 2;
}

static void add_mark(Stream *stream, uint64_t ticks) {
    stream->last_mark = ticks;
    if (++stream->mark_count % stream->mark_stride) return;
    g_array_append_val(stream->marks, ticks);
    if (stream->marks->len == MAX_MARKS) notes_halve_marks(stream);
}

static void read_mark(Reader *reader) {
    uint64_t ticks = read_ticks(reader);
    Cursor label = cursor_bytes(&reader->in);
    if (!timing(reader)) return;
    add_mark(reader->stream, ticks);
    GArray *labels = reader->image->labels;
    if (labels->len == MAX_LABELS) return;
    const char *last = labels->len ? AT(Label, labels, labels->len - 1).text : "";
    size_t size = label.end - label.at;
    if (strlen(last) != size || memcmp(last, label.at, size) != 0)
        APPEND(Label, labels, ticks, cursor_text(label));
}

static void read_resident(Reader *reader) {
    ResidentSample sample = {.ticks = read_ticks(reader)};
    sample.memory.total = cursor_below(&reader->in, TRACE_MAX_SIZE);
    sample.memory.files = cursor_below(&reader->in, TRACE_MAX_SIZE);
    sample.allocator = cursor_number(&reader->in) & TRACE_MAX_SIZE;
    if (reader->image->header.version >= 2) {
        sample.memory.shared = cursor_below(&reader->in, TRACE_MAX_SIZE);
        sample.memory.swapped = cursor_below(&reader->in, TRACE_MAX_SIZE);
        sample.memory.peak = cursor_below(&reader->in, TRACE_MAX_SIZE);
        sample.own = cursor_below(&reader->in, TRACE_MAX_SIZE);
    }
    if (timing(reader)) g_array_append_val(reader->image->resident, sample);
}

static void read_child(Reader *reader, bool reaped) {
    Child child = {.reaped = reaped, .pid = (int)cursor_below(&reader->in, INT32_MAX)};
    child.ticks = read_ticks(reader);
    child.outcome = (int)cursor_below(&reader->in, UINT8_MAX);
    if (timing(reader)) g_array_append_val(reader->image->children, child);
}

static void read_collection(Reader *reader) {
    uint64_t ticks = read_ticks(reader), *last = reader->image->last_collections;
    if (!timing(reader)) return;
    last[0] = MAX(last[0], MIN(last[1], ticks)), last[1] = MAX(last[1], ticks);
}

static void define_thread(Image *image, uint32_t id, uint64_t pointer) {
    *(uint64_t *)sparse_slot(&image->thread_pointers, sizeof pointer, id) = pointer;
}

/* A stream's earlier threads have ended, so a checkpoint needs only its last. */
static void read_thread(Reader *reader) {
    uint32_t id = cursor_below(&reader->in, TRACE_MAX_IDS);
    uint64_t pointer = cursor_number(&reader->in);
    if (defining(reader)) define_thread(reader->image, id, pointer);
    if (reader->copies) reader->stream->thread_id = id, reader->stream->thread_pointer = pointer;
}

static void read_warning(Reader *reader, bool is_gap) {
    Cursor bytes = cursor_bytes(&reader->in);
    if (!timing(reader)) return;
    Image *image = reader->image;
    const char *sentence = cursor_text(bytes);
    /* Version 1 had one kind of note for both, and each of its gaps had these words. */
    is_gap |= image->header.version == 1 && strstr(sentence, " not recorded");
    GPtrArray *list = is_gap ? image->gaps : image->warnings;
    if (list->len < NOTES_MOST_WARNINGS) g_ptr_array_add(list, (char *)sentence);
}

static void read_all(Reader *reader) {
    while (cursor_more(&reader->in)) {
        const uint8_t *start = reader->in.at;
        uint64_t kind = cursor_number(&reader->in);
        switch (kind) {
        case NOTE_MODULE: read_module(reader); break;
        case NOTE_FRAMES: read_frames(reader); break;
        case NOTE_FUNCTION: read_function(reader); break;
        case NOTE_SITE: read_site(reader); break;
        case NOTE_MARK: read_mark(reader); break;
        case NOTE_RESIDENT: read_resident(reader); break;
        case NOTE_SPAWNED: read_child(reader, false); break;
        case NOTE_REAPED: read_child(reader, true); break;
        case NOTE_WARNING: read_warning(reader, false); break;
        case NOTE_THREAD: read_thread(reader); break;
        case NOTE_GAP: read_warning(reader, true); break;
        case NOTE_COLLECTED: read_collection(reader); break;
        default: reader->in.overran = true;
        }
        if (reader->copies && kind <= NOTE_SITE && !reader->in.overran)
            g_string_append_len(reader->copies, (char *)start, reader->in.at - start);
    }
    if (reader->in.overran) image_damaged(reader->image, "it holds a malformed note");
}

/* A chunk's notes are the bytes that its ring had, so one position serves both. */
static void read_from_position(Reader reader, uint32_t sequence, const uint8_t *notes,
                               uint32_t size) {
    NotesPosition *position = &reader.stream->notes_read[reader.pass];
    if (sequence < position->sequence) return;
    if (sequence > position->sequence) position->offset = 0;
    position->sequence = sequence;
    if (size <= position->offset) return;
    reader.in = cursor_over(notes + position->offset, size - position->offset);
    read_all(&reader);
    position->offset = size;
}

static void read_streams(Image *image, NotesPass pass, GString *copies) {
    g_autofree uint8_t *notes = g_malloc(TRACE_MAX_NOTES);
    FOR_EACH (Stream, stream, image->streams) {
        if (!stream) continue;
        Reader reader = {image, stream, pass, copies};
        const Chunk *chunk = stream_chunk(stream, stream->notes_read[pass].sequence);
        for (; chunk; chunk = stream_chunk(stream, chunk->sequence + 1)) {
            uint32_t size = image_unpack(image, chunk, false, notes, TRACE_MAX_NOTES);
            read_from_position(reader, chunk->sequence, notes, size);
        }
        /* In a live file a chunk can turn up late, and must not be passed. */
        if (stream->has_ring &&
            (!image->running || stream->ring_sequence <= stream->notes_read[pass].sequence + 1))
            read_from_position(reader, stream->ring_sequence, stream->ring_notes,
                               stream->ring_notes_size);
    }
}

static void begin_definitions(Image *image) {
    image->domains = g_new0(const char *, TRACE_MAX_DOMAINS);
    image->domains[DOMAIN_HEAP] = domain_rows[ROW_HEAP].name;
    image->domains[DOMAIN_MMAP] = domain_rows[ROW_MMAP].name;
    if (!image->compacted_ticks) return;
    g_autoptr(GBytes) notes = checkpoint_part(image, PART_DEFINITIONS);
    read_all(&(Reader){image, .pass = NOTES_DEFINITIONS, .in = cursor_over_bytes(notes)});
    FOR_EACH (Stream, stream, image->streams)
        if (stream && stream->thread_id)
            define_thread(image, stream->thread_id, stream->thread_pointer);
}

static int by_ticks(const void *a, const void *b) {
    return COMPARE(*(uint64_t *)a, *(uint64_t *)b);
}

void notes_read(Image *image, NotesPass pass) {
    if (pass == NOTES_DEFINITIONS && !image->domains) begin_definitions(image);
    read_streams(image, pass, NULL);
    if (pass != NOTES_TIMING) return;
    g_array_sort(image->resident, by_ticks);
    g_array_sort(image->site_births, compare_doubles);
}

GString *notes_compact(Image *image) {
    g_autoptr(GBytes) earlier =
        image->compacted_ticks ? checkpoint_part(image, PART_DEFINITIONS) : NULL;
    Cursor bytes = cursor_over_bytes(earlier);
    GString *copies = g_string_new_len((char *)bytes.at, bytes.end - bytes.at);
    notes_read(image, NOTES_TIMING);
    read_streams(image, NOTES_COPIES, copies);
    FOR_EACH (Stream, stream, image->streams) {
        if (!stream) continue;
        stream->notes_compacted = stream->notes_read[NOTES_COPIES];
        stream->first_sequence = MIN(stream->first_sequence, stream->notes_compacted.sequence);
    }
    return copies;
}
